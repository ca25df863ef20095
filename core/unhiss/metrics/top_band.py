"""The band from 8 to 20 kHz, which no other score hears."""

import numpy as np
import scipy.fft

from unhiss.base.arrays import Floats

RATE = 48_000
LOWEST_REFERENCE_HZ = 22_050
_FRAME, _BINS_PER_BAND = 960, 20  # 20 ms, and 1 kHz.
_FIRST_KHZ, _LAST_KHZ = 8, 20
_FLOOR = 10**-5.5  # In power, under the speech. What lies below counts as silence.


class TopBand:
    """How far the level of each frame and band lies above the reference's, and how far below, as RMS in dB."""

    def __init__(self, reference_rate: int) -> None:
        last_khz = min(_LAST_KHZ, reference_rate // 2_000)
        self._bins = slice(_FIRST_KHZ * _BINS_PER_BAND, last_khz * _BINS_PER_BAND)
        self._squares, self._count = np.zeros(2), 0

    def add(self, clean: Floats, estimate: Floats) -> None:
        """Take one mono segment, at RATE."""
        if len(clean) < _FRAME or not clean.var():
            return
        window = np.hanning(_FRAME)
        frames = np.stack([clean, estimate])[:, : len(clean) // _FRAME * _FRAME].reshape(2, -1, _FRAME)
        power = np.abs(scipy.fft.rfft(frames * window)[..., self._bins]) ** 2 * (2 / (_FRAME * window @ window))
        levels = 10 * np.log10(power.reshape(2, -1, _BINS_PER_BAND).sum(2) + _FLOOR * clean.var())
        excess = levels[1] - levels[0]
        self._squares += np.square([excess.clip(min=0), excess.clip(max=0)]).sum(1)
        self._count += len(excess)

    def values(self) -> list[float]:
        """Noise left and speech lost, or nothing if there was no speech."""
        return np.sqrt(self._squares / self._count).tolist() if self._count else []
