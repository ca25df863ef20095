"""Repeating work on a GPU as a CUDA graph.

A step is thousands of small kernels, which take Python several times as long to start as they take to run.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_PLAIN_CALLS = 2  # In which libraries choose their kernels, and state is allocated.


def constant_on(device: torch.device, values: NDArray[Any]) -> Tensor:
    """A graph cannot hold a copy from the processor's memory, so a GPU is sent each constant once."""
    if device.type == "cpu":
        return torch.from_numpy(values)
    return _sent(device, values.tobytes(), values.dtype, values.shape)


@cache
def _sent(device: torch.device, data: bytes, kind: np.dtype[Any], shape: tuple[int, ...]) -> Tensor:
    return torch.tensor(np.frombuffer(data, kind).reshape(shape), device=device)


def replayed[Result](function: Callable[..., Result], device: torch.device) -> Callable[..., Result]:
    """For a function of tensors whose shapes stay the same, and that reads no value back from the device.

    On a GPU, each call overwrites the result of the one before.
    """
    return _Replay(function, device) if device.type == "cuda" else function


class _Replay[Result]:
    _result: Result

    def __init__(self, function: Callable[..., Result], device: torch.device) -> None:
        self._function, self._device, self._calls = function, device, 0
        self._graph, self._stream, self._arguments = torch.cuda.CUDAGraph(), torch.cuda.Stream(), list[Tensor]()

    def __call__(self, *arguments: Tensor) -> Result:
        self._arguments = self._arguments or [torch.empty_like(each, device=self._device) for each in arguments]
        torch._foreach_copy_(self._arguments, arguments)
        self._calls += 1
        if self._calls <= _PLAIN_CALLS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._result = self._function(*self._arguments)
            torch.cuda.synchronize()
            return self._result
        if self._calls == _PLAIN_CALLS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._result = self._function(*self._arguments)
        self._graph.replay()
        return self._result
