"""Tuning a process that unhiss owns: its share of the cores, its allocator and its exit."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # mallopt's names for them.
_LARGEST_KEPT = 32 * 2**20
_SMALLEST_ON_HUGE_PAGES = 4 * 2**20  # Of numpy's arrays. Those cost little to get anew.
_glibc: ctypes.CDLL | None = None
"""Once this process has been tuned."""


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

    def skip_collection() -> None:
        if "triton" not in sys.modules:  # It comes with torch for CUDA, and would list all that is left as leaks.
            gc.freeze()

    atexit.register(skip_collection)


def keep_freed_memory() -> None:
    """Have glibc reuse large arrays' memory. By default it gives each back, and the next pays for every page again."""
    global _glibc
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        _glibc = library
        library.mallopt(_ARENA_MAX, 1)  # Or each thread would keep its own.
        library.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT)
        library.mallopt(_TRIM_THRESHOLD, 128 * 2**20)


@contextmanager
def returning_freed_memory() -> Iterator[Callable[[], object]]:
    """Suspends `keep_freed_memory` for long work, in which small things that live long would break up the heap.

    That costs about 4% in time. What it gives returns the heap's gaps to the system, and is to be called now and then.
    """
    if not (library := _glibc):
        yield lambda: None
        return
    library.mallopt(_MMAP_THRESHOLD, _SMALLEST_ON_HUGE_PAGES)
    try:
        yield lambda: library.malloc_trim(0)
    finally:
        library.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT)
