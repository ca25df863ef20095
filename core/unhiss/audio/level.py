"""Levels over finite windows that ignore digital silence, so that chunks do not depend on each other."""

import numpy as np
from numpy.typing import NDArray

from unhiss.base.arrays import Floats

TINY = 1e-30  # Keeps 0 / 0 at 0, and is far below any recording's power.
_SILENCE_SECONDS = 0.01


def rms(signal: Floats) -> float:
    return float(np.sqrt(np.einsum("i,i->", signal, signal) / len(signal) + TINY))


def frame_power(magnitude: Floats) -> Floats:
    """(..., frames, bins) to the mean square of each frame's signal."""
    power: Floats = np.vecdot(magnitude, magnitude)
    return power


def _over_windows(combine: np.ufunc, padded: Floats, size: int) -> Floats:
    """Combine each `size` neighbours along the first axis, from windows that double in length.

    Unlike a running sum, this keeps no trace of a loud passage after it has ended.
    """
    length, covered, span = len(padded) - size + 1, 0, 1
    result = None
    while True:
        if size & span:
            part = padded[covered : covered + length]
            result, covered = part if result is None else combine(result, part), covered + span
        if covered == size:
            assert result is not None
            return result
        padded, span = combine(padded[:-span], padded[span:]), 2 * span


def _padded(values: Floats, radius: int, *, repeating: bool = False) -> Floats:
    """Along the first axis, with zeros or with the values at its ends. numpy's own is slow to call."""
    padded = np.empty((len(values) + 2 * radius, *values.shape[1:]), values.dtype)
    padded[radius : radius + len(values)] = values
    padded[:radius], padded[radius + len(values) :] = (values[:1], values[-1:]) if repeating else (0, 0)
    return padded


def moving_sum(values: Floats, size: int) -> Floats:
    """Of each `size` frames in a row, along the first axis, which gets shorter by `size - 1`."""
    return _over_windows(np.add, values, size)


def local_mean(values: Floats, live: NDArray[np.bool_], radius: int) -> Floats:
    """The mean of (frames, ...) over the live frames within `radius` of each; 0 where there are none."""
    weight = live.astype(values.real.dtype).reshape(-1, *[1] * (values.ndim - 1))
    total, count = (
        moving_sum(_padded(each, radius), 2 * radius + 1)
        for each in (values if live.all() else values * weight, weight)
    )
    mean: Floats = total * (1 / np.maximum(count, 1))
    return mean


def local_minimum(values: Floats, radius: int) -> Floats:
    """Of (frames, ...), within `radius` of each frame."""
    return _over_windows(np.minimum, _padded(values, radius, repeating=True), 2 * radius + 1)


def local_maximum(values: Floats, radius: int) -> Floats:
    return _over_windows(np.maximum, _padded(values, radius, repeating=True), 2 * radius + 1)


def widened(mask: NDArray[np.bool_], radius: int) -> NDArray[np.bool_]:
    """True within `radius` of wherever the mask is."""
    return local_maximum(mask.view(np.uint8), radius) > 0


def local_level(magnitude: Floats, radius: int) -> Floats:
    """The RMS of the signal around each frame: (frames, bins) to (frames, 1)."""
    power = frame_power(magnitude)
    level: Floats = np.sqrt(local_mean(power, power > 0, radius) + TINY)[:, None]
    return level


def runs(mask: NDArray[np.bool_], shortest: int = 1) -> NDArray[np.intp]:
    """The (start, stop) of each stretch of True that is at least `shortest` long."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return edges[edges[:, 1] - edges[:, 0] >= shortest]


def silences(signal: Floats, rate: int) -> NDArray[np.intp]:
    """The (start, stop) of each stretch of digital silence, which cleaning keeps as it is."""
    shortest = round(_SILENCE_SECONDS * rate)
    probes = signal[:: shortest // 2] == 0  # Two in a row fall in any such stretch, so most recordings stop here.
    return runs(signal == 0, shortest) if (probes[1:] & probes[:-1]).any() else np.empty((0, 2), np.intp)
