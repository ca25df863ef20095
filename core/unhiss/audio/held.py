"""Samples as programs hold them: floats or integers, in numpy or torch, with the channels first or last."""

import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError, UsageError
from unhiss.base.settings import MAX_CHANNELS


def _channel_axis(shape: tuple[int, ...]) -> int:
    if 1 in shape:
        return int(shape[1] == 1)
    if min(shape) > MAX_CHANNELS:
        raise InputError(f"samples shaped {shape} have no axis of {MAX_CHANNELS} channels or fewer")
    if max(shape) <= MAX_CHANNELS:
        raise InputError(f"samples shaped {shape} could have their channels first or last; give channel_axis=0 or 1")
    return int(shape[1] < shape[0])


def _full_scale(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The value of silence, and the distance from it to full scale."""
    half = 2.0 ** (8 * dtype.itemsize - 1)
    return (0, 1) if dtype.kind == "f" else (half if dtype.kind == "u" else 0, half)


@dataclass(frozen=True)
class Held:
    block: Samples
    """(samples, channels), with full scale at 1."""
    _given: np.ndarray[Any, Any]
    _tensor: Any
    _channels_first: bool

    @classmethod
    def of(cls, samples: Any, channel_axis: int | None = None) -> Self:
        torch = sys.modules.get("torch")  # Nobody holds a tensor without it.
        tensor = samples if torch and isinstance(samples, torch.Tensor) else None
        if torch and tensor is not None:
            samples = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
        given = np.asarray(samples)
        if given.dtype.kind not in "fiu" or (given.dtype.kind != "f" and given.dtype.itemsize > 4):
            raise InputError(f"samples must be floats, or integers of 8, 16 or 32 bits, not {given.dtype}")
        if given.ndim not in (1, 2) or not given.size:
            advice = "take the recordings of a batch one by one" if given.ndim > 2 else "there are none"
            raise InputError(f"samples must have one axis or two, and these are shaped {given.shape}: {advice}")
        if channel_axis not in (None, 0, 1, -1, -2):
            raise UsageError("channel_axis must be 0 or 1")
        first = given.ndim == 2 and (_channel_axis(given.shape) if channel_axis is None else channel_axis) % 2 == 0
        turned = given.T if first else given.reshape(len(given), -1)
        block: Samples = np.ascontiguousarray(
            turned, np.float64 if np.result_type(given, np.float32).itemsize > 4 else np.float32
        )
        silence, scale = _full_scale(given.dtype)
        return cls(block if given.dtype.kind == "f" else (block - silence) / scale, given, tensor, first)

    def alike(self, block: Samples) -> Any:
        """A block in the form that was given. Integers are rounded, and stop at full scale."""
        dtype = self._given.dtype
        if dtype.kind != "f":
            silence, scale = _full_scale(dtype)
            block = np.rint(block.astype(np.float64) * scale + silence).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        array = np.ascontiguousarray(block.T if self._channels_first else block, dtype).reshape(self._given.shape)
        return array if self._tensor is None else sys.modules["torch"].from_numpy(array).to(self._tensor)
