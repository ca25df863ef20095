"""The level of the noise when there is no reference: the level of the pauses."""

import numpy as np

from unhiss.base.arrays import Samples

_FRAME_SECONDS = 0.032
_QUANTILE = 0.1
_LOWEST_DB, _HIGHEST_DB, _STEPS_PER_DB = -200, 250, 10


class NoiseFloor:
    """The level that a tenth of all frames lie below, digital silence aside. A histogram keeps memory flat."""

    def __init__(self, rate: int) -> None:
        self._frame = round(_FRAME_SECONDS * rate)
        self._counts = np.zeros((_HIGHEST_DB - _LOWEST_DB) * _STEPS_PER_DB, np.int64)
        self.length = 0

    def add(self, samples: Samples) -> None:
        self.length += len(samples)
        size = min(self._frame, len(samples))
        frames = samples[: len(samples) // size * size].reshape(-1, size * samples.shape[1])
        power = np.vecdot(frames, frames) / frames.shape[1]
        steps = (10 * np.log10(power[power > 0]) - _LOWEST_DB) * _STEPS_PER_DB
        np.add.at(self._counts, np.clip(np.rint(steps), 0, len(self._counts) - 1).astype(np.intp), 1)

    def level_db(self) -> float | None:
        if not self._counts.any():
            return None
        step = np.searchsorted(self._counts.cumsum(), _QUANTILE * self._counts.sum())
        return round(int(step) / _STEPS_PER_DB + _LOWEST_DB, 1)
