"""Loudness and true peak as ITU-R BS.1770 measures them, and a limiter to reach a target without clipping."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.signal import sosfilt

from unhiss.audio.blocks import with_context
from unhiss.audio.info import BLOCK_SAMPLES
from unhiss.base.arrays import Floats, Samples

_OFFSET_DB = -0.691
_LIMITER_SECONDS = 0.005  # To each side of a peak, which spans a period of a low voice.
_ROUNDS = 4
CLOSE_DB = 0.2
_LEAST_SLOPE = 0.05  # Of loudness against gain. Below it, more gain only flattens the sound.
_OVERSAMPLING = 8  # The standard's 4 reads up to 0.7 dB low near the top of the band, where calls have their sound.
_SINC_RADIUS = 16
_MOST_OVERSHOOT = 2  # Of a wave over the higher of the two samples around it.


def _k_weighting(rate: int) -> Floats:
    """The standard's shelf and high-pass, from the analogue filters that give its coefficients at 48 kHz."""

    def denominator(hz: float, q: float) -> tuple[float, Floats]:
        k = np.tan(np.pi * hz / rate)
        return k, np.array([1 + k / q + k * k, 2 * (k * k - 1), 1 - k / q + k * k])

    q, high = 0.70717524, 10 ** (3.99984385 / 20)
    k, shelf_poles = denominator(1681.97445, q)
    middle = high**0.49966677 * k / q
    shelf_zeros = np.array([high + middle + k * k, 2 * (k * k - high), high - middle + k * k])
    _, poles = denominator(38.1354709, 0.50032704)
    return np.array([np.r_[shelf_zeros, shelf_poles] / shelf_poles[0], np.r_[1, -2, 1, poles / poles[0]]])


def integrated_loudness(blocks: Iterable[Samples], rate: int, weights: Sequence[float]) -> float | None:
    """In LUFS, with a weight for each channel. None for silence, and for less than the standard's 400 ms."""
    sections, state, step = _k_weighting(rate), np.zeros((2, 2, len(weights))), rate // 10
    steps = []
    for chunk, _ in with_context(blocks, 10 * step, 0):
        weighted, state = sosfilt(sections, chunk, axis=0, zi=state)
        power = weighted**2 @ np.array(weights)
        steps.append(power[: len(power) // step * step].reshape(-1, step).mean(axis=1))
    if sum(map(len, steps)) < 4:
        return None
    powers = np.convolve(np.concatenate(steps), np.full(4, 0.25), "valid")
    powers = powers[powers > 10 ** ((-70 - _OFFSET_DB) / 10)]
    if not len(powers):
        return None
    return float(_OFFSET_DB + 10 * np.log10(powers[powers > powers.mean() / 10].mean()))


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

    @property
    def _width(self) -> int:
        return 2 * round(_LIMITER_SECONDS * self.rate) + 1

    @property
    def margin(self) -> int:
        return self._width + _SINC_RADIUS

    def amplify(self, samples: Samples, gain_db: float) -> Samples:
        """Apply a gain, and duck smoothly under every true peak that would pass the ceiling."""
        louder, ceiling = samples * 10 ** (gain_db / 20), 10 ** (self.ceiling_db / 20)
        peaks = true_peaks(louder, ceiling)
        if peaks.max() > ceiling:
            # Each value averaged here is a minimum over a span that includes this sample.
            lowest = minimum_filter1d(ceiling / np.maximum(peaks, ceiling), self._width)
            louder *= uniform_filter1d(lowest, self._width)[:, None]
        return louder

    def amplified(self, blocks: Iterable[Samples], gain_db: float) -> Iterator[Samples]:
        for window, keep in with_context(blocks, BLOCK_SAMPLES, self.margin):
            yield self.amplify(window, gain_db)[keep]


def gain_to_reach(
    lufs: float, gain_db: float, replay: Callable[[], Iterable[Samples]], limiter: Limiter, weights: Sequence[float]
) -> tuple[float, float]:
    """From a first guess, the gain in dB for the limiter, and the loudness that it reaches."""
    slope, last = 1.0, None
    for rounds_left in range(_ROUNDS, -1, -1):
        # The limiter takes some loudness back, and more of each further decibel.
        reached = integrated_loudness(limiter.amplified(replay(), gain_db), limiter.rate, weights) or lufs
        slope = (reached - last[1]) / (gain_db - last[0]) if last else slope
        step = (lufs - reached) / max(slope, 4 * _LEAST_SLOPE)
        if abs(lufs - reached) < CLOSE_DB:  # So near that one more step needs no check.
            return gain_db + step, lufs
        if not rounds_left or (slope < _LEAST_SLOPE and step > 0):
            break
        last, gain_db = (gain_db, reached), gain_db + step
    return gain_db, reached
