"""Bringing the cleaned recording to a stated loudness."""

from unhiss.audio.loudness import gain_to_reach, limited, limiter_margin
from unhiss.base.arrays import Samples
from unhiss.pipeline.stage import Chunk, Replay, Stage


class Loudness(Stage):
    finishes = True
    wants_first_pass = True

    def __init__(self, lufs: float, rate: int, channels: int) -> None:
        self._lufs, self._rate, self._channels = lufs, rate, channels
        self._gain_db: float | None = None
        self.margin = limiter_margin(rate)

    def first_pass(self, replay: Replay) -> list[str]:
        self._gain_db, note = gain_to_reach(self._lufs, replay, self._rate, self._channels)
        return [note] if note else []

    def process(self, chunk: Chunk) -> Samples:
        samples = chunk.samples if self._gain_db is None else limited(chunk.samples, self._gain_db, self._rate)
        return samples[chunk.keep]
