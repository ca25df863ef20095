"""Running stages over a stream: chunks, threads, first passes, progress and cancelling are dealt with here, once."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from unhiss.audio.blocks import map_on_threads, with_context
from unhiss.audio.info import BLOCK_SAMPLES
from unhiss.base.arrays import Samples
from unhiss.base.process import returning_freed_memory
from unhiss.base.progress import Progress, ignore
from unhiss.pipeline.findings import Events, within
from unhiss.pipeline.stage import Chunk, Replay, Stage, context_of, through

CHUNK_SECONDS = 60.0
_MONO_CHUNK_SAMPLES = 2_400_000
_SHORTEST_CHUNK_SECONDS = 16.0  # As long as the context that the default stages need on its two sides.
_MANY_CHUNKS, _CHUNKS_A_TRIM = 64, 4
_READING_SHARE = 0.7  # Of the progress that is left, for a reading of the recording that is not the last.

Observer = Callable[[Samples, Samples], None]
"""Shown each part of the input beside the same part once it is cleaned, in order."""


def chunk_length(rate: int, channels: int) -> int:
    """Longer ones spend less on context. Each channel takes memory, and so does comparing it with the others."""
    return round(min(CHUNK_SECONDS * rate, max(_MONO_CHUNK_SAMPLES / channels**2, _SHORTEST_CHUNK_SECONDS * rate)))


class Runner:
    """For one recording. `length` may be a guess, and `scratch` is where a first pass keeps the samples."""

    def __init__(
        self,
        stages: Sequence[Stage],
        rate: int,
        channels: int,
        *,
        threads: int = 1,
        length: float = math.inf,
        progress: Progress = ignore,
        scratch: Path | None = None,
    ) -> None:
        self._cleaning = [stage for stage in stages if not stage.finishes]
        self._finishing = [stage for stage in stages if stage.finishes]
        self._threads, self._length, self._progress, self._scratch = threads, length, progress, scratch
        self._done = 0.0
        self.margin = context_of(self._cleaning)
        """Samples to each side of an excerpt that make it the same as that part of a whole run."""
        self._size = chunk_length(rate, channels)
        self.notes: list[str] = []
        self.events = Events(rate)

    def run(
        self,
        blocks: Iterable[Samples],
        observe: Observer = lambda *_: None,
        position: int = 0,
        part: slice = slice(0, None),
    ) -> Iterator[Samples]:
        """The blocks begin at `position` in the recording. Only `part` of them is given back; the rest is context."""

        def observed(pairs: Iterable[tuple[Samples, Samples]]) -> Iterator[Samples]:
            for original, cleaned in pairs:
                observe(original, cleaned)
                yield cleaned

        with ExitStack() as stack:
            blocks = observed(self._pass(self._cleaning, blocks, stack, position, part))
            for stage in self._finishing:
                blocks = (result for _, result in self._pass([stage], blocks, stack, 0, slice(0, None)))
            is_long = _MANY_CHUNKS * self._size < self._length < math.inf
            trim = stack.enter_context(returning_freed_memory()) if is_long else lambda: None
            for number, block in enumerate(blocks, 1):
                yield block
                if number % _CHUNKS_A_TRIM == 0:
                    trim()

    def _pass(
        self, stages: Sequence[Stage], blocks: Iterable[Samples], stack: ExitStack, position: int, part: slice
    ) -> Iterator[tuple[Samples, Samples]]:
        if curious := [stage for stage in stages if stage.wants_first_pass]:
            replay = self._spooled(blocks, stack)
            for stage in curious:
                self.notes += stage.first_pass(lambda: self._reported(replay(), _READING_SHARE))
            blocks = replay()
        is_last = not self._finishing or self._finishing[-1] in stages
        chunks = self._chunks(blocks, context_of(stages), position, part)
        results = map_on_threads(lambda chunk: (chunk, through(stages, chunk)), chunks, self._threads)
        report = self._reporter(1 if is_last else _READING_SHARE)
        for chunk, result in results:
            report(len(result))
            self.events.add(within(chunk.findings, chunk.position + chunk.keep.start, chunk.position + chunk.keep.stop))
            yield chunk.original[chunk.keep], result

    def _chunks(self, blocks: Iterable[Samples], margin: int, position: int, part: slice) -> Iterator[Chunk]:
        passed = part.start
        for window, keep in with_context(blocks, self._size, margin, part.start):
            first = passed - keep.start
            passed = first + keep.stop
            wanted = slice(keep.start, min(passed, part.stop or passed) - first)
            if wanted.start < wanted.stop:
                yield Chunk(window, window, wanted, position + first)

    def _spooled(self, blocks: Iterable[Samples], stack: ExitStack) -> Replay:
        spool = stack.enter_context(tempfile.TemporaryFile(dir=self._scratch))  # noqa: SIM115
        row = np.empty(1, np.float32)
        for block in blocks:
            self._progress(self._done)
            spool.write(np.ascontiguousarray(block).data)
            row = np.empty_like(block[0])

        def replay() -> Iterator[Samples]:
            spool.seek(0)
            while data := spool.read(row.nbytes * BLOCK_SAMPLES):
                yield np.frombuffer(data, row.dtype).reshape(-1, len(row))

        return replay

    def _reporter(self, share: float) -> Callable[[int], None]:
        """Counts the samples of one reading, which fills that share of what is left."""
        start, count = self._done, 0

        def report(samples: int) -> None:
            nonlocal count
            count += samples
            self._done = max(self._done, start + (1 - start) * share * min(1, count / self._length))
            self._progress(self._done)

        return report

    def _reported(self, blocks: Iterable[Samples], share: float) -> Iterator[Samples]:
        report = self._reporter(share)
        for block in blocks:
            report(len(block))
            yield block
