"""Loudness as ITU-R BS.1770 measures it, and a limiter to reach a target without clipping."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.signal import sosfilt

from unhiss.audio.blocks import with_context
from unhiss.base.arrays import Floats, Samples

CEILING = 10 ** (-1.5 / 20)  # Leaves room for peaks between samples, and for a lossy encoder's overshoot.
_OFFSET_DB = -0.691
_LIMITER_SECONDS = 0.01
_ROUNDS = 4
_TOLERANCE_DB = 0.25
_SURROUND_WEIGHTS = {5: [1, 1, 1, 1.41, 1.41], 6: [1, 1, 1, 0, 1.41, 1.41]}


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


def integrated_loudness(blocks: Iterable[Samples], rate: int, channels: int) -> float | None:
    """In LUFS. None for silence, and for less than the standard's 400 ms."""
    sections, state, step = _k_weighting(rate), np.zeros((2, 2, channels)), rate // 10
    weights = np.array(_SURROUND_WEIGHTS.get(channels, [1] * channels))
    steps = []
    for chunk, _ in with_context(blocks, 50 * step, 0):
        weighted, state = sosfilt(sections, chunk, axis=0, zi=state)
        power = weighted**2 @ weights
        steps.append(power[: len(power) // step * step].reshape(-1, step).mean(axis=1))
    if sum(map(len, steps)) < 4:
        return None
    powers = np.convolve(np.concatenate(steps), np.full(4, 0.25), "valid")
    powers = powers[powers > 10 ** ((-70 - _OFFSET_DB) / 10)]
    if not len(powers):
        return None
    return float(_OFFSET_DB + 10 * np.log10(powers[powers > powers.mean() / 10].mean()))


def limiter_margin(rate: int) -> int:
    return 2 * round(_LIMITER_SECONDS * rate) + 1


def limited(samples: Samples, gain_db: float, rate: int) -> Samples:
    """Apply a gain, and duck smoothly under every peak that would pass the ceiling."""
    louder, width = samples * 10 ** (gain_db / 20), limiter_margin(rate)
    if np.abs(louder).max() > CEILING:
        allowed = CEILING / np.maximum(np.abs(louder).max(axis=1), CEILING)
        # Each value averaged here is a minimum over a span that includes this sample.
        louder *= uniform_filter1d(minimum_filter1d(allowed, width), width)[:, None]
    return louder


def amplified(blocks: Iterable[Samples], gain_db: float, rate: int) -> Iterator[Samples]:
    for window, keep in with_context(blocks, 10 * rate, limiter_margin(rate)):
        yield limited(window, gain_db, rate)[keep]


def gain_to_reach(
    lufs: float, replay: Callable[[], Iterable[Samples]], rate: int, channels: int
) -> tuple[float | None, str | None]:
    """The gain in dB for `amplified`, and a note if the target cannot be met."""
    measured = integrated_loudness(replay(), rate, channels)
    if measured is None:
        return None, "the loudness was left as it is: the recording is too short or too quiet to measure"
    gain_db = lufs - measured
    for rounds_left in range(_ROUNDS, -1, -1):
        # The limiter takes some loudness back.
        reached = integrated_loudness(amplified(replay(), gain_db, rate), rate, channels) or lufs
        if abs(reached - lufs) < _TOLERANCE_DB:
            return gain_db, None
        gain_db += (lufs - reached) if rounds_left else 0
    return gain_db, f"the peaks allow a loudness of only {reached:.1f} LUFS"
