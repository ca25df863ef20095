"""True peaks as ITU-R BS.1770 measures them, and a limiter that keeps under a ceiling without clipping."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unhiss.audio.blocks import with_context
from unhiss.audio.info import BLOCK_SAMPLES
from unhiss.audio.level import local_maximum, moving_sum, runs, widened
from unhiss.base.arrays import Floats, Samples

_OVERSAMPLING = 8  # The standard's 4 reads up to 0.7 dB low near the top of the band, where calls have their sound.
_SINC_RADIUS = 16
_MOST_OVERSHOOT = 2  # Of a wave over the higher of the two samples around it.


def _interpolation_taps() -> Floats:
    """(taps, phases): a windowed sinc for each point between the two middle samples."""
    distance = np.arange(1, _OVERSAMPLING) / _OVERSAMPLING - np.arange(1 - _SINC_RADIUS, _SINC_RADIUS + 1)[:, None]
    window = np.i0(6 * np.sqrt(1 - (distance / _SINC_RADIUS) ** 2)) / np.i0(6)
    taps: Floats = (np.sinc(distance) * window).astype(np.float32)
    return taps


def true_peaks(samples: Samples, above: float = 0) -> Floats:
    """For each sample, the highest point that any channel's wave reaches before the next one.

    It is worked out only where it could pass `above`. Elsewhere the sample stands for it.
    """
    taps, peaks = _interpolation_taps(), np.zeros(len(samples), samples.dtype)
    for channel in samples.T:
        heights = np.abs(channel)
        high = heights > above / _MOST_OVERSHOOT
        high[:-1] |= high[1:].copy()
        windows = sliding_window_view(np.pad(channel, (_SINC_RADIUS - 1, _SINC_RADIUS)), 2 * _SINC_RADIUS)
        for places in np.array_split(np.flatnonzero(high), len(channel) // 2**16 + 1):
            heights[places] = np.maximum(heights[places], np.abs(taps.T @ windows[places].T).max(axis=0))
        np.maximum(peaks, heights, out=peaks)
    return peaks


@dataclass(frozen=True)
class Limiter:
    rate: int
    ceiling_db: float
    """In dBTP."""
    seconds: float = 0.005
    """To each side of a peak. This much spans a period of a low voice."""

    @property
    def _width(self) -> int:
        return 2 * round(self.seconds * self.rate) + 1

    @property
    def margin(self) -> int:
        return self._width + _SINC_RADIUS

    def amplify(self, samples: Samples, gain_db: float, watched: NDArray[np.bool_] | None = None) -> Samples:
        """Apply a gain, and duck smoothly under every true peak that would pass the ceiling, or every watched one."""
        louder, ceiling = samples * 10 ** (gain_db / 20), 10 ** (self.ceiling_db / 20)
        peaks, radius = true_peaks(louder, ceiling), self._width // 2
        over = peaks > ceiling if watched is None else (peaks > ceiling) & watched
        for start, stop in runs(widened(over, self._width)) if over.any() else ():
            # Each value averaged here is a maximum over a span that includes this sample.
            dips = local_maximum(over[start:stop] * (1 - ceiling / np.maximum(peaks[start:stop], ceiling)), radius)
            louder[start:stop] *= 1 - moving_sum(np.pad(dips, radius, mode="edge"), self._width)[:, None] / self._width
        return louder

    def amplified(self, blocks: Iterable[Samples], gain_db: float) -> Iterator[Samples]:
        for window, keep in with_context(blocks, BLOCK_SAMPLES, self.margin):
            yield self.amplify(window, gain_db)[keep]
