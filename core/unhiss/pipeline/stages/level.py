"""Evening out speakers and distances."""

from dataclasses import dataclass

import numpy as np

from unhiss.audio.limiter import Limiter
from unhiss.base.arrays import Floats, Samples
from unhiss.pipeline import levelling
from unhiss.pipeline.detection.frames import Grid
from unhiss.pipeline.detection.whole import hear_windows
from unhiss.pipeline.options import ChannelMode
from unhiss.pipeline.stage import Chunk, Replay, Stage

_CEILING_DB = -1.0


@dataclass
class SpeechLevel:
    """What the sound tracks of a file share: the first that has speech sets it, and the others follow."""

    db: float | None = None


class Level(Stage):
    finishes = True
    wants_first_pass = True

    def __init__(self, rate: int, channels: list[int], mode: ChannelMode, target: SpeechLevel, *, limits: bool) -> None:
        self._rate, self._channels, self._mode, self._target = rate, channels, mode, target
        self._limiter = Limiter(rate, _CEILING_DB) if limits else None
        self._gains: list[tuple[list[int], Floats]] = []
        self.margin = self._limiter.margin if self._limiter else 0

    def first_pass(self, replay: Replay) -> list[str]:
        count, linked = len(self._channels), self._mode == "linked"
        blocks = (block[:, self._channels] for block in replay())
        parts = [
            (steps.loudness, (steps.heard.speech > 0.5) & ~steps.kept, steps.kept)
            for _, steps in hear_windows(blocks, self._rate, count, "linked" if linked else "independent")
        ]
        power, speech, kept = (np.concatenate(each) for each in zip(*parts, strict=True))
        groups = [[each] for each in range(count)]
        groups = groups if self._mode == "independent" else levelling.microphones(power, speech)
        power, speech, kept = (
            np.stack([each[:, group].max(1) for group in groups], 1) for each in (power, speech, kept)
        )
        speech = np.stack([levelling.audible(*each) for each in zip(power.T, speech.T, strict=True)], 1)
        speech = levelling.own_speech(power, speech)
        if not speech.any():
            return ["the level was left as it is: no speech was found"]
        if self._target.db is None:
            self._target.db = levelling.speech_level_db(power[speech])
        for group, *steps in zip(groups, power.T, speech.T, kept.T, strict=True):
            gains = 10 ** (levelling.gains_db(steps[0], steps[1], steps[2], self._target.db) / 20)
            self._gains.append(([self._channels[each] for each in group], gains.astype(np.float32)))
        return []

    def process(self, chunk: Chunk) -> Samples:
        result, step = chunk.samples.copy(), Grid(self._rate).step
        lifted = np.zeros(len(result), bool)
        first, skipped = divmod(chunk.position + step // 2, step)  # A gain stands at the middle of its step.
        for channels, gains in self._gains:
            knots = gains[np.arange(first - 1, first + len(result) // step + 2).clip(0, len(gains) - 1)]
            ramps = knots[:-1, None] + np.diff(knots)[:, None] * np.linspace(0, 1, step, False, dtype=np.float32)
            curve = ramps.ravel()[skipped:][: len(result)]
            result[:, channels] *= curve[:, None]
            lifted |= curve > 1
        return (self._limiter.amplify(result, 0, lifted) if self._limiter else result)[chunk.keep]
