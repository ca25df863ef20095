"""The limit on attenuation: a share of the input is mixed back in."""

from unhiss.base.arrays import Samples
from unhiss.pipeline.stage import Chunk, Stage


class Limit(Stage):
    def __init__(self, decibels: float) -> None:
        self._share = 10 ** (-decibels / 20)

    def process(self, chunk: Chunk) -> Samples:
        cleaned = chunk.samples[chunk.keep]
        mixed: Samples = cleaned + self._share * (chunk.original[chunk.keep] - cleaned)
        return mixed
