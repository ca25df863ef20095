"""One kind of stage, applied to groups of channels in turn. Those in no group pass exactly as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from unhiss.base.arrays import Samples
from unhiss.pipeline.stage import Chunk, Replay, Stage


def _picked(replay: Replay, channels: list[int]) -> Iterator[Samples]:
    return (block[:, channels] for block in replay())


class ByChannels(Stage):
    def __init__(self, stages: Sequence[Stage], groups: Sequence[list[int]]) -> None:
        self._work = list(zip(stages, groups, strict=True))
        self.margin, self.wants_first_pass = max(stage.margin for stage in stages), stages[0].wants_first_pass

    def first_pass(self, replay: Replay) -> list[str]:
        return [note for stage, group in self._work for note in stage.first_pass(partial(_picked, replay, group))]

    def process(self, chunk: Chunk) -> Samples:
        result = chunk.samples[chunk.keep].copy()
        for stage, group in self._work:
            part = replace(chunk, samples=chunk.samples[:, group], original=chunk.original[:, group])
            result[:, group] = stage.process(part)
        return result
