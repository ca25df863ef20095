"""Loudness as ITU-R BS.1770 measures it, and the gain that reaches a target."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from unhiss.audio.limiter import Limiter
from unhiss.audio.stft import rfft
from unhiss.base.arrays import Floats, Samples

_OFFSET_DB = -0.691
_STEPS_A_SECOND = 10
_SLOW_RATE_HZ = 12_000
_ROUNDS = 4
CLOSE_DB = 0.2
_LEAST_SLOPE = 0.05  # Of loudness against gain. Below it, more gain only flattens the sound.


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


def ear_weights(hz: Floats, rate: int) -> Floats:
    """The standard's weight for power at each frequency."""
    delays = np.exp(-2j * np.pi * np.outer(np.arange(3), hz / rate))
    weights: Floats = np.prod(
        [np.square(np.abs(each[:3] @ delays / (each[3:] @ delays))) for each in _k_weighting(rate)], 0
    )
    return weights


@cache
def _weighting(rate: int) -> tuple[int, float, Floats]:
    """The samples that are summed into one, the weight of the treble, and what each bin of the sums lacks of it."""
    step = rate // _STEPS_A_SECOND
    factor = next(each for each in range(max(1, rate // _SLOW_RATE_HZ), 0, -1) if step % each == 0)
    turns = np.append(np.arange(step // factor // 2 + 1) / step, 0.5)
    weights = ear_weights(turns * rate, rate)
    summing = np.square(factor * np.sinc(factor * turns[:-1]) / np.sinc(turns[:-1]))
    sides = np.where((turns[:-1] == 0) | (turns[:-1] == 0.5 / factor), 1, 2)
    return factor, weights[-1], (weights[-1] - weights[:-1]) * sides / summing


class Meter:
    """Every result is measured twice, so the standard's filter is not run.

    Above 4 kHz it is flat. So a step's power is weighted as if it were all treble, and a transform at a low rate tells
    what to take off. On speech and music that is within 0.1 dB.
    """

    def __init__(self, rate: int, weights: Sequence[float]) -> None:
        self.step, self._rate, self._weights = rate // _STEPS_A_SECOND, rate, np.array(weights)
        self._rest: Samples = np.empty((0, len(weights)), np.float32)
        self._powers: list[Floats] = [np.empty((0, len(weights)))]

    def add(self, samples: Samples) -> None:
        missing = -len(self._rest) % self.step
        head = np.concatenate([self._rest, samples[:missing]])
        if len(head) % self.step:
            self._rest = head
            return
        whole = missing + (len(samples) - missing) // self.step * self.step
        self._powers += [self._weighted(each) for each in (head, samples[missing:whole]) if len(each)]
        self._rest = samples[whole:].copy()

    def _weighted(self, samples: Samples) -> Floats:
        factor, treble, lacking = _weighting(self._rate)
        steps = np.ascontiguousarray(samples.T).reshape(-1, self.step)
        slow = (steps.reshape(-1, factor) @ np.ones(factor, steps.dtype)).reshape(len(steps), -1)
        powers = treble * np.vecdot(steps, steps) / self.step - np.square(np.abs(rfft(slow))) @ lacking
        weighted: Floats = np.maximum(powers, 0).reshape(samples.shape[1], -1).T
        return weighted

    @property
    def powers(self) -> Floats:
        """(steps, channels), weighted for the ear."""
        return np.concatenate(self._powers)

    def lufs(self) -> float | None:
        """None for silence, and for less than the standard's 400 ms."""
        steps = self.powers @ self._weights
        if len(steps) < 4:
            return None
        powers = np.convolve(steps, np.full(4, 0.25), "valid")
        powers = powers[powers > 10 ** ((-70 - _OFFSET_DB) / 10)]
        return float(_OFFSET_DB + 10 * np.log10(powers[powers > powers.mean() / 10].mean())) if len(powers) else None


def integrated_loudness(blocks: Iterable[Samples], rate: int, weights: Sequence[float]) -> float | None:
    """In LUFS, with a weight for each channel."""
    meter = Meter(rate, weights)
    for block in blocks:
        meter.add(block)
    return meter.lufs()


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
