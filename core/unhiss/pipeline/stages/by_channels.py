"""Stages, applied to groups of channels in turn. Those in no group pass exactly as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from unhiss.base.arrays import Samples
from unhiss.pipeline.stage import Chunk, Replay, Stage, context_of, through


def _picked(replay: Replay, channels: list[int]) -> Iterator[Samples]:
    return (block[:, channels] for block in replay())


class ByChannels(Stage):
    def __init__(self, chains: Sequence[Sequence[Stage]], groups: Sequence[list[int]]) -> None:
        self._work = list(zip(chains, groups, strict=True))
        self.margin = max(map(context_of, chains))
        self.wants_first_pass = any(stage.wants_first_pass for stage in chains[0])

    def first_pass(self, replay: Replay) -> list[str]:
        curious = [(stage, group) for chain, group in self._work for stage in chain if stage.wants_first_pass]
        return [note for stage, group in curious for note in stage.first_pass(partial(_picked, replay, group))]

    def process(self, chunk: Chunk) -> Samples:
        result = chunk.samples[chunk.keep].copy()
        for chain, group in self._work:
            part = replace(chunk, samples=chunk.samples[:, group], original=chunk.original[:, group], findings=[])
            result[:, group] = through(chain, part)
            chunk.findings.extend(part.findings)
        return result
