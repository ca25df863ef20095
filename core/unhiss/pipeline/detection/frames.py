"""The one spectrum that the detector and the search for tones share."""

from dataclasses import dataclass

import numpy as np
import soxr

from unhiss.audio.level import TINY
from unhiss.audio.stft import frame_size, stft
from unhiss.base.arrays import Floats, Spectrum

RATE_HZ = 16_000
FRAME_SECONDS = 0.032
BINS = 224  # Up to 7 kHz.
FRAMES_A_STEP = 4
STEP_SECONDS = FRAMES_A_STEP * FRAME_SECONDS / 2


@dataclass(frozen=True)
class Grid:
    """Where frames lie in a recording at this rate. Frame t is centred on sample t * hop."""

    rate: int

    @property
    def _factor(self) -> int:
        return max(1, self.rate // RATE_HZ)

    @property
    def _size(self) -> int:
        return frame_size(FRAME_SECONDS, round(self.rate / self._factor))

    @property
    def hop(self) -> int:
        return self._size // 2 * self._factor

    @property
    def step(self) -> int:
        return FRAMES_A_STEP * self.hop

    @property
    def bin_hz(self) -> float:
        return self.rate / (2 * self.hop)

    def spectrum(self, signal: Floats) -> Spectrum:
        """(frames, up to BINS), for whole steps. The signal must begin at a step."""
        signal = np.ascontiguousarray(signal, np.float32)
        slow = soxr.resample(signal, self._factor, 1, "MQ") if self._factor > 1 else signal
        steps = -(-len(signal) // self.step)
        padded = np.pad(slow, (0, steps * self.step // self._factor - len(slow)))
        return stft(padded, self._size, "hann")[:-1, :BINS]


def powers(spectra: list[Spectrum]) -> tuple[list[Floats], float]:
    """Of channels' spectra, scaled alike so that they fit single precision, and the factor that undoes that."""
    magnitudes = [np.abs(each) for each in spectra]
    peak = max(float(each.max()) for each in magnitudes) + TINY
    return [np.square(np.multiply(each, 1 / peak, out=each), out=each) for each in magnitudes], peak**2
