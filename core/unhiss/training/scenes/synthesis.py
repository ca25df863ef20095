"""Generated noises of the kinds that corpora tend to lack. Each takes a length, a rate and a generator."""

import numpy as np
import scipy.fft
from numpy.random import Generator

from unhiss.base.arrays import Floats
from unhiss.training.scenes.effects import filtered, frequencies, in_room, log_uniform, tone_curve, wandering


def _noise_with(length: int, rng: Generator, gains: Floats) -> Floats:
    white = rng.standard_normal(2 * len(gains), np.float32).view(np.complex64)
    noise: Floats = scipy.fft.irfft(white * gains, length)
    return noise


def coloured(length: int, rate: int, rng: Generator) -> Floats:
    """Hiss, fans and traffic."""
    noise = _noise_with(
        length, rng, tone_curve(frequencies(length, rate), rng, rng.uniform(0, 6), rng.uniform(-8, 1.5))
    )
    if rng.random() < 0.5:
        noise *= wandering(length, rate, rng, log_uniform(rng, 0.3, 12), rng.uniform(1, 6))
    return noise


def hiss(length: int, rate: int, rng: Generator) -> Floats:
    """Tape and amplifiers: steady, and nearly white or pink."""
    return _noise_with(length, rng, tone_curve(frequencies(length, rate), rng, rng.uniform(0, 1), rng.uniform(-3, 1)))


def rumble(length: int, rate: int, rng: Generator) -> Floats:
    """Engines, wind and handling."""
    gains = 1 / (1 + (frequencies(length, rate) / log_uniform(rng, 12, 160)) ** np.float32(rng.uniform(1.5, 4)))
    return _noise_with(length, rng, gains) * wandering(length, rate, rng, 2, rng.uniform(0, 6))


def harmonics(phase: Floats, count: int, rng: Generator, roughness_db: float) -> Floats:
    """A periodic wave at `phase`, in cycles, read from a table of one period."""
    size = 4096
    numbers = np.arange(1, max(1, min(count, size // 16)) + 1)
    levels = numbers ** -rng.uniform(0.3, 2) * 10 ** (rng.normal(0, roughness_db, len(numbers)) / 20)
    table = scipy.fft.irfft(np.r_[0, levels * np.exp(2j * np.pi * rng.random(len(numbers)))], size)
    wave: Floats = (table / table.std()).astype(np.float32)[(phase * size).astype(np.int64) % size]
    return wave


def hum(length: int, rate: int, rng: Generator) -> Floats:
    """Mains, motors and whines."""
    mains = rng.random() < 0.4
    pitch = float(rng.choice([50, 60, 100, 120])) if mains else log_uniform(rng, 25, 0.4 * rate)
    drift = wandering(length, rate, rng, 1, 0 if mains else rng.uniform(0, 0.15))
    count = int(log_uniform(rng, 0.1, 1) * 0.45 * rate / pitch)
    return harmonics(np.cumsum(drift, dtype=np.float64) * (pitch / rate), count, rng, 8)


def impacts(length: int, rate: int, rng: Generator) -> Floats:
    """Keys, steps, doors and dishes."""
    noise = np.zeros(length, np.float32)
    for _ in range(rng.integers(1, 4)):
        decay = log_uniform(rng, 0.002, 0.08)
        time = np.arange(scipy.fft.next_fast_len(round(6 * decay * rate), real=True), dtype=np.float32) / rate
        sound = filtered(rng.standard_normal(len(time), np.float32), rate, rng, 7, rng.uniform(-8, 3))
        sound *= np.exp(-time / (decay * rng.uniform(0.2, 1))) / sound.std()
        for _ in range(rng.choice([0, 0, 2, 5])):
            ring = np.sin(2 * np.pi * log_uniform(rng, 300, 0.45 * rate) * time) * np.exp(-time / decay)
            sound += ring * np.float32(rng.uniform(0.2, 1.5))
        for start in rng.integers(length, size=max(1, round(log_uniform(rng, 0.4, 12) * length / rate))):
            noise[start : start + len(sound)] += sound[: length - start] * np.float32(rng.lognormal(0, 0.6))
    return in_room(noise, rate, rng, rng.uniform(0.1, 0.8), rng.uniform(-3, 15))


def music(length: int, rate: int, rng: Generator) -> Floats:
    """Notes at steady pitches, unlike a voice's."""
    noise, root = np.zeros(length, np.float32), log_uniform(rng, 55, 220)
    for _ in range(rng.integers(1, 4)):
        beat, octave = round(log_uniform(rng, 0.15, 1.2) * rate), 2 ** int(rng.integers(3))
        time = np.arange(2 * beat) / rate
        envelope = np.minimum(time / log_uniform(rng, 0.003, 0.1), 1) * np.exp(
            -time * rng.uniform(0.3, 3) * rate / beat
        )
        envelope *= np.minimum(time[::-1] / 0.03, 1)
        for start in range(-int(rng.integers(beat)), length, beat):
            pitch = root * octave * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 11, 12]) / 12)
            note = envelope * harmonics(time * pitch, int(min(20, 0.45 * rate / pitch)), rng, 4)
            noise[max(0, start) : start + len(note)] += note[max(0, -start) : length - start]
    return in_room(noise, rate, rng, rng.uniform(0.3, 1.2), rng.uniform(-8, 8))


def chirps(length: int, rate: int, rng: Generator) -> Floats:
    """Birds, squeaks, beeps and sirens: pitches above a speaking voice's that glide and stop."""
    pitch, pace = log_uniform(rng, 900, 0.35 * rate), log_uniform(rng, 1, 40)
    glide = wandering(length, rate, rng, pace, float(rng.choice([0, 0.5, 2])))
    count = int(log_uniform(rng, 0.1, 1) * 0.4 * rate / pitch)
    tone = harmonics(np.cumsum(glide, dtype=np.float64) * (pitch / rate), count, rng, 8)
    tone *= wandering(length, rate, rng, pace, 8) * wandering(length, rate, rng, 2, 10)
    return in_room(tone, rate, rng, rng.uniform(0.1, 1), rng.uniform(-5, 15))
