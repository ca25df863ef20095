"""Another stage, applied to some channels. The rest pass exactly as they are."""

from dataclasses import replace

from unhiss.base.arrays import Samples
from unhiss.pipeline.stage import Chunk, Replay, Stage


class OnlyChannels(Stage):
    def __init__(self, stage: Stage, channels: list[int]) -> None:
        self._stage, self._channels = stage, channels
        self.margin, self.wants_first_pass = stage.margin, stage.wants_first_pass

    def first_pass(self, replay: Replay) -> list[str]:
        return self._stage.first_pass(lambda: (block[:, self._channels] for block in replay()))

    def process(self, chunk: Chunk) -> Samples:
        picked = replace(chunk, samples=chunk.samples[:, self._channels], original=chunk.original[:, self._channels])
        result = chunk.samples[chunk.keep].copy()
        result[:, self._channels] = self._stage.process(picked)
        return result
