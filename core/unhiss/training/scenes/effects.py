"""Random microphones, rooms and voices, so that a little audio stands for a lot."""

import numpy as np
import scipy.fft
import soxr
from numpy.random import Generator

from unhiss.audio.level import rms
from unhiss.base.arrays import Floats


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def decibels(level: float) -> np.float32:
    return np.float32(10 ** (level / 20))


def unit(signal: Floats) -> Floats:
    return signal / np.float32(rms(signal))


def at_speed(signal: Floats, speed: float, length: int) -> Floats:
    """Played faster or slower, which moves pitch and formants, and cut or padded to `length`."""
    played: Floats = (signal if speed == 1 else soxr.resample(signal, speed, 1, "HQ"))[:length]
    return np.pad(played, (0, length - len(played)))


def tone_curve(hz: Floats, rng: Generator, depth_db: float, tilt_db: float = 0) -> Floats:
    """Gains that wander smoothly over the octaves, on a slope of `tilt_db` an octave."""
    octaves = np.log2(np.maximum(hz, 30) / 1000, dtype=np.float32)
    knots = np.linspace(-5, 4.6, rng.integers(5, 18))
    curve = np.interp(octaves, knots, rng.normal(0, depth_db, len(knots)) + tilt_db * knots).astype(np.float32)
    gains: Floats = np.exp(curve * np.float32(np.log(10) / 20))
    return gains


def frequencies(length: int, rate: int) -> Floats:
    """Of the bins of a whole signal's transform."""
    return np.linspace(0, rate / 2, length // 2 + 1, dtype=np.float32)


def high_pass(hz: Floats, corner_hz: float, order: float) -> Floats:
    rising: Floats = np.minimum(hz / np.float32(corner_hz), 30) ** np.float32(order)
    return rising / (1 + rising)


def shaped(signal: Floats, gains: Floats) -> Floats:
    """With a gain at each of its `frequencies`."""
    result: Floats = scipy.fft.irfft(scipy.fft.rfft(signal) * gains, len(signal))
    return result


def filtered(signal: Floats, rate: int, rng: Generator, depth_db: float, tilt_db: float = 0) -> Floats:
    return shaped(signal, tone_curve(frequencies(len(signal), rate), rng, depth_db, tilt_db))


def in_room(signal: Floats, rate: int, rng: Generator, decay_seconds: float, direct_db: float) -> Floats:
    """With a reverberant tail `direct_db` under the direct sound. The tail wraps round, so the start is not dry."""
    length = min(len(signal), round(decay_seconds * rate))
    tail = rng.standard_normal(length, np.float32) * np.exp(np.linspace(0, -6.9, length, dtype=np.float32))
    tail[: round(rng.uniform(0.002, 0.015) * rate)] = 0
    tail *= decibels(-direct_db) / (np.linalg.norm(tail) + 1e-9)
    tail[0] = 1
    result: Floats = scipy.fft.irfft(scipy.fft.rfft(signal) * scipy.fft.rfft(tail, len(signal)), len(signal))
    return result


def wandering(length: int, rate: int, rng: Generator, changes_per_second: float, depth_db: float) -> Floats:
    """A gain that drifts."""
    levels = 10 ** (rng.normal(0, depth_db, 2 + round(changes_per_second * length / rate)) / 20)
    return np.interp(np.linspace(0, len(levels) - 1, length), np.arange(len(levels)), levels).astype(np.float32)


def faded(signal: Floats, rate: int) -> Floats:
    ramp = np.linspace(0, 1, min(len(signal) // 2, rate // 50), dtype=np.float32)
    signal = signal.copy()
    signal[: len(ramp)] *= ramp
    signal[len(signal) - len(ramp) :] *= ramp[::-1]
    return signal
