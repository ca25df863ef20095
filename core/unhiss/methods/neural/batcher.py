"""Joining the calls of several threads into one, for a GPU that a single short file leaves mostly idle."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock

from unhiss.arrays import Floats

_MOST_FRAMES = 100_000  # In a batch, padding included. About 2 GB of masknet's activations.


class Batcher:
    """Nothing waits for a batch to fill: a batch is whatever arrived while the last one ran."""

    def __init__(self, run: Callable[[list[Floats]], list[Floats]]) -> None:
        self._run, self._turn = run, Lock()
        self._waiting: deque[tuple[Floats, Future[Floats]]] = deque()

    def __call__(self, inputs: Floats) -> Floats:
        own: Future[Floats] = Future()
        self._waiting.append((inputs, own))
        while not own.done():
            with self._turn:
                if not own.done():
                    self._run_batch()
        return own.result()

    def _run_batch(self) -> None:
        batch = [self._waiting.popleft()]
        while (
            self._waiting
            and max(len(each) for each, _ in (*batch, self._waiting[0])) * (len(batch) + 1) <= _MOST_FRAMES
        ):
            batch.append(self._waiting.popleft())
        try:
            for (_, future), result in zip(batch, self._run([each for each, _ in batch]), strict=True):
                future.set_result(result)
        except BaseException as error:  # Each caller must hear of it, or it would wait for ever.
            for _, future in batch:
                future.set_exception(error)
