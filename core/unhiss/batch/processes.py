"""Spreading work over processes."""

import gc
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice
from typing import Any

from unhiss.base.process import exit_quickly, keep_freed_memory, limit_threads

CRASHED = "this file crashed the decoder, or memory ran out"

_function: Callable[[Any], Any]


def map_in_processes[In, Out](
    function: Callable[[In], Out], items: Iterable[In], processes: int, crashed: Callable[[In], Out]
) -> Iterator[Out]:
    """The results in order. An item that crashes its process fails alone. `function` is sent to each process once."""
    rest = iter(items)
    waiting = deque(islice(rest, 1))
    while waiting:
        begun: deque[tuple[In, Future[Out]]] = deque()
        with _pool(function, processes) as pool:
            try:
                while waiting or begun:
                    while waiting and len(begun) < 2 * processes:
                        begun.append((waiting[0], pool.submit(_call, waiting[0])))
                        waiting = deque(islice(rest, 1))
                    yield begun[0][1].result()
                    begun.popleft()
            except BrokenProcessPool:
                pass
        # The pool ends all its processes when one dies. Taking their items again one by one finds the culprit.
        for item, future in begun:
            if isinstance(future.exception(), BrokenProcessPool):
                with _pool(function, 1) as pool:
                    future = pool.submit(_call, item)
            yield crashed(item) if isinstance(future.exception(), BrokenProcessPool) else future.result()


@contextmanager
def forks_or_threads[In, Out](function: Callable[[In], Out], count: int) -> Iterator[Callable[[In], Future[Out]]]:
    """Gives a way to submit items to a function that cannot be sent to a process.

    Only Linux forks safely, and a daemon, such as a process of a Celery pool, may have no children.
    """
    forks = sys.platform == "linux" and not multiprocessing.current_process().daemon
    pool = _pool(function, count, "fork") if forks else ThreadPoolExecutor(count)
    try:
        yield lambda item: pool.submit(_call if forks else function, item)
    finally:
        pool.shutdown(cancel_futures=True)


def _pool(function: Callable[[Any], Any], processes: int, start: str = "spawn") -> ProcessPoolExecutor:
    return ProcessPoolExecutor(processes, multiprocessing.get_context(start), _start, (function,))


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    gc.freeze()  # A fork must not collect its parent's garbage, which may hold memory of a GPU.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    limit_threads(1)
    keep_freed_memory()
    exit_quickly()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: object) -> Any:
    return _function(item)
