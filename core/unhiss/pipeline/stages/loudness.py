"""Bringing the cleaned recording to a stated loudness, under a limit on its true peak."""

import heapq
from dataclasses import replace
from itertools import pairwise

import numpy as np

from unhiss.audio.blocks import with_context
from unhiss.audio.encodings import is_lossy
from unhiss.audio.info import AudioInfo
from unhiss.audio.limiter import Limiter, true_peaks
from unhiss.audio.loudness import CLOSE_DB, gain_to_reach, integrated_loudness
from unhiss.audio.round_trip import round_trip
from unhiss.audio.speakers import loudness_weights
from unhiss.base.arrays import Samples
from unhiss.pipeline.stage import Chunk, Replay, Stage

_CEILING_DB = -1.5  # EBU R 128 allows -1 dBTP, and meters differ a little.
_LOSSY_ROOM_DB = 1.0  # A first guess at how far a codec's error lifts a peak.
_TRIAL_SECONDS = 30
_TRIALS = 4
_FADE_SECONDS = 0.01


class Loudness(Stage):
    finishes = True
    wants_first_pass = True

    def __init__(self, lufs: float, source: AudioInfo, written: AudioInfo) -> None:
        self._lufs, self._rate, self._written = lufs, source.rate, written
        self._weights = loudness_weights(source.speakers, source.channels)
        self._limiter = Limiter(source.rate, _CEILING_DB - _LOSSY_ROOM_DB * is_lossy(written.codec))
        self.gain_db: float | None = None
        self.margin = self._limiter.margin

    def first_pass(self, replay: Replay) -> list[str]:
        measured = integrated_loudness(replay(), self._rate, self._weights)
        if measured is None:
            return ["the loudness was left as it is: the recording is too short or too quiet to measure"]
        gain_db, reached = gain_to_reach(self._lufs, self._lufs - measured, replay, self._limiter, self._weights)
        # A lossy codec lifts peaks and takes some loudness, each by its own measure. So listen to what it does.
        loudest, allowed_for = self._loudest_seconds(replay) if is_lossy(self._written.codec) else None, 0.0
        for _ in range(_TRIALS):
            lost, excess = (0, 0) if loudest is None else self._try_codec(self._limiter.amplify(loudest, gain_db))
            if excess <= CLOSE_DB and abs(lost - allowed_for) < CLOSE_DB:
                break
            self._limiter = replace(self._limiter, ceiling_db=self._limiter.ceiling_db - max(0, excess))
            gain_db += lost - allowed_for if reached > self._lufs - CLOSE_DB else 0
            gain_db, reached = gain_to_reach(self._lufs + lost, gain_db, replay, self._limiter, self._weights)
            allowed_for, reached = lost, reached - lost
        self.gain_db = gain_db
        return [f"the peaks allow a loudness of only {reached:.1f} LUFS"] if reached < self._lufs - CLOSE_DB else []

    def _loudest_seconds(self, replay: Replay) -> Samples:
        """In their order, so that a short recording is tried just as it will be written."""
        seconds = enumerate(window.copy() for window, _ in with_context(replay(), self._rate, 0))
        loudest = dict(heapq.nlargest(_TRIAL_SECONDS, seconds, key=lambda each: float(np.abs(each[1]).max())))
        ramp = np.linspace(0, 1, round(_FADE_SECONDS * self._rate))[:, None]
        for before, after in pairwise(sorted(loudest)):
            if after > before + 1:
                loudest[before][-len(ramp) :] *= ramp[::-1]
                loudest[after][: len(ramp)] *= ramp[: len(loudest[after])]
        return np.concatenate([loudest[number] for number in sorted(loudest)])

    def _try_codec(self, sent: Samples) -> tuple[float, float]:
        """The loudness that it takes, and how far it lifts the true peak over the ceiling, in dB."""
        heard = round_trip(sent, self._rate, self._written)
        before, after = (integrated_loudness([each], self._rate, self._weights) for each in (sent, heard))
        ceiling = 10 ** (_CEILING_DB / 20)
        excess = 20 * np.log10(true_peaks(heard, ceiling).max(initial=ceiling) / ceiling)
        return 0 if before is None or after is None else before - after, float(excess)

    def process(self, chunk: Chunk) -> Samples:
        samples = chunk.samples if self.gain_db is None else self._limiter.amplify(chunk.samples, self.gain_db)
        return samples[chunk.keep]
