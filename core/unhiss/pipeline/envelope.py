"""An outline of a whole recording, to draw."""

import numpy as np

from unhiss.base.arrays import Samples

POINTS = 512


class Envelope:
    """The peak of each step of time. Steps double as the recording grows, so memory stays flat."""

    def __init__(self, rate: int) -> None:
        self._step, self._position = rate // 25, 0
        self._peaks = np.zeros(2 * POINTS, np.float32)

    def add(self, samples: Samples) -> None:
        end = self._position + len(samples)
        while end > self._step * len(self._peaks):
            self._peaks = np.r_[self._peaks.reshape(-1, 2).max(axis=1), np.zeros(POINTS, np.float32)]
            self._step *= 2
        first = self._position // self._step
        starts = np.maximum(np.arange(first * self._step, end, self._step) - self._position, 0)
        peaks = np.maximum.reduceat(np.abs(samples).reshape(-1), starts * samples.shape[1])
        self._peaks[first : first + len(peaks)] = np.maximum(self._peaks[first : first + len(peaks)], peaks)
        self._position = end

    def peaks(self) -> list[float]:
        """POINTS to twice as many, or one every 40 ms of a short recording."""
        return [float(peak) for peak in self._peaks[: -(-self._position // self._step)]]
