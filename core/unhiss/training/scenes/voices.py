"""Generated voices of the kinds that corpora of read speech lack."""

import numpy as np
from numpy.random import Generator

from unhiss.audio.level import local_mean
from unhiss.audio.stft import frame_size, istft, stft
from unhiss.base.arrays import Floats
from unhiss.training.scenes.effects import (
    decibels,
    faded,
    frequencies,
    high_pass,
    log_uniform,
    shaped,
    unit,
    wandering,
)
from unhiss.training.scenes.synthesis import harmonics

# The ranges of a vocal tract's resonances and of their widths, in Hz.
_FORMANTS = ((270, 900, 60, 130), (800, 2500, 70, 160), (2400, 3200, 100, 220), (3300, 4300, 150, 300))
_WHISPER_SMOOTHING_BINS = 3


def held_vowel(length: int, rate: int, rng: Generator) -> Floats:
    """A note that is spoken or sung, from almost as steady as a machine's to a wide vibrato."""
    pitch, seconds = log_uniform(rng, 85, 520), np.arange(length, dtype=np.float32) / rate
    course = wandering(length, rate, rng, 1.5, log_uniform(rng, 0.005, 0.2))
    course *= wandering(length, rate, rng, 40, log_uniform(rng, 0.002, 0.05))
    if rng.random() < 0.4:
        course *= 1 + log_uniform(rng, 0.003, 0.05) * np.sin(2 * np.pi * rng.uniform(4, 7) * seconds)
    source = harmonics(np.cumsum(course, dtype=np.float64) * (pitch / rate), int(0.45 * rate / pitch), rng, 1)
    source += rng.standard_normal(length, np.float32) * decibels(rng.uniform(-60, -28))

    hz = frequencies(length, rate)
    tract = 1 + (hz / 4500) ** 4  # Stands for the higher resonances, without which the top falls too fast.
    for lowest, highest, narrowest, widest in _FORMANTS:
        centre = np.float32(rng.uniform(lowest, highest))
        tract *= centre**2 / np.hypot(centre**2 - hz**2, np.float32(rng.uniform(narrowest, widest)) * hz)
    vowel = unit(shaped(source, tract)) * wandering(length, rate, rng, 3, rng.uniform(0, 1.5))
    if rng.random() < 0.4:
        return vowel
    held = faded(vowel[: round(length * rng.uniform(0.4, 0.95))], rate)
    return np.roll(np.pad(held, (0, length - len(held))), rng.integers(length))


def whispered(speech: Floats, rate: int, rng: Generator) -> Floats:
    """Breath through the same vocal tract: the spectrum's outline is kept, and its harmonics are not."""
    size = frame_size(0.016, rate)
    power = np.square(np.abs(stft(speech, size))).T
    outline = np.sqrt(local_mean(power, np.ones(len(power), bool), _WHISPER_SMOOTHING_BINS)).T
    breath = stft(rng.standard_normal(len(speech), np.float32), size)
    return istft(breath * outline * high_pass(frequencies(size, rate), rng.uniform(400, 1200), 2), len(speech))
