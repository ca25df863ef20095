"""Running an ONNX graph, on the processor or on a GPU."""

import os
from functools import cache
from typing import Any

import numpy as np

from unhiss.base.errors import UsageError
from unhiss.base.settings import Device
from unhiss.methods.onnx_file import Step, onnx_file

_CUDA = "CUDAExecutionProvider"
_ERRORS_ONLY = 3
_ARENA_BYTES = 2**28  # Pages that are never used take no memory.

# Or ONNX Runtime keeps an id of the machine, and reports its use to its makers. It must be set before that loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@cache
def _register_arena() -> None:
    """One region for all sessions and threads. By default each grows in pieces, whose gaps cannot be joined."""
    import onnxruntime as ort

    memory = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    sizes = {"initial_chunk_size_bytes": _ARENA_BYTES, "max_dead_bytes_per_chunk": 2**16}
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg(sizes))


def _session(graph: bytes, *, on_gpu: bool) -> Any:
    import onnxruntime

    _register_arena()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.enable_mem_reuse = False  # A buffer would be held until another map of its size is due.
    options.intra_op_num_threads = 1  # Chunks and files side by side do better than threads within an operation.
    options.log_severity_level = _ERRORS_ONLY
    options.enable_mem_pattern = False  # A pattern is kept for each length of input.
    # Every chunk may have another length, and a search for the best kernel would be made anew for each.
    gpu = (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"})
    session = onnxruntime.InferenceSession(graph, options, [gpu] * on_gpu + ["CPUExecutionProvider"])
    session.disable_fallback()
    return session


@cache
def gpu_problem() -> str | None:
    """Why no GPU can clean, found by running a convolution on it. None if one can."""
    import onnxruntime

    if _CUDA not in onnxruntime.get_available_providers():
        return "onnxruntime-gpu is not installed in place of onnxruntime"

    try:
        onnxruntime.preload_dlls()
        session = _session(onnx_file([Step("Conv", ["x", "x"], "y", {})], {}, {"x": [1, 1, 4, 4]}, ["y"]), on_gpu=True)
        if _CUDA not in session.get_providers():
            return "ONNX Runtime finds no GPU, or not the CUDA libraries"
        session.run(None, {"x": np.ones((1, 1, 4, 4), np.float32)})
    except Exception as error:  # ONNX Runtime's errors share no other base.
        return f"the GPU cannot be used: {error}"
    return None


def uses_gpu(device: Device) -> bool:
    if device == "cuda" and (problem := gpu_problem()):
        raise UsageError(f"CUDA was asked for, but {problem}")
    return device != "cpu" and not gpu_problem()


def open_session(graph: bytes, device: Device) -> Any:
    """An `onnxruntime.InferenceSession`, which threads may share."""
    return _session(graph, on_gpu=uses_gpu(device))
