"""Tuning a process that unhiss owns: its share of the cores, its allocator and its exit."""

import atexit
import ctypes
import gc
import os
import sys


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_threads(count: int) -> None:
    """Set the threads of torch and of BLAS for this process, without loading either."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(count)))
    # Threads that spin while they wait slow to a crawl as soon as anything else wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(count, "blas")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def exit_quickly() -> None:
    """Skip the last search for garbage, which takes half a second once torch is loaded."""
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """Have glibc reuse large arrays' memory. By default it gives each back, and the next pays for every page again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        mallopt(arena_max, 1)  # Or each thread would keep its own.
        mallopt(mmap_threshold, 32 * 2**20)
        mallopt(trim_threshold, 128 * 2**20)
