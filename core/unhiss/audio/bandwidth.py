"""How much of its band a recording uses."""

import numpy as np

from unhiss.audio.level import TINY
from unhiss.audio.stft import frame_size, rfft
from unhiss.base.arrays import Samples

_FRAME_SECONDS = 0.02
_EVERY = 8  # Frames. The long-term spectrum needs no more.
_CLIFF_BINS, _CLIFF = 12, 100  # A fall of 20 dB within 600 Hz, as no voice or noise has by itself.
_LOWEST_HZ = 2_500


class Bandwidth:
    def __init__(self, rate: int) -> None:
        self._rate, self._size = rate, frame_size(_FRAME_SECONDS, rate)
        self._power = np.zeros(self._size // 2 + 1)

    def add(self, samples: Samples) -> None:
        size = self._size
        frames = samples[: len(samples) // size * size].reshape(-1, size, samples.shape[1])
        frames = frames[:: max(1, min(_EVERY, len(frames) // 200))].swapaxes(1, 2) * np.blackman(size)
        self._power += np.square(np.abs(rfft(frames))).sum((0, 1))

    def hz(self) -> float | None:
        """The first cliff that the spectrum never climbs back from. None for silence."""
        if not self._power.any():
            return None
        bin_hz, above = self._rate / self._size, np.maximum.accumulate(self._power[::-1])[::-1]
        falls = above[:-_CLIFF_BINS] / (above[_CLIFF_BINS:] + TINY * above[0])
        falls[: round(_LOWEST_HZ / bin_hz)] = 0
        if falls.max() < _CLIFF:
            return self._rate / 2
        first = int((falls >= max(_CLIFF, falls.max() / _CLIFF)).argmax())
        return round(bin_hz * (first + int((above[first:] < above[first] / _CLIFF**0.5).argmax())), -2)
