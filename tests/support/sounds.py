"""Sounds that are not speech, made without any of the training's generators."""

import numpy as np

from tests.support import signals

KEYS = {
    key: (row, column)
    for keys, row in zip(("123", "456", "789", "*0#"), (697, 770, 852, 941), strict=True)
    for key, column in zip(keys, (1209, 1336, 1477), strict=True)
}


def sines(rate, seconds, *hz, level=0.05):
    time = np.arange(round(seconds * rate)) / rate
    return (level * sum(np.sin(2 * np.pi * each * time) for each in hz)).astype(np.float32)


def tune(rate, seconds, seed=0):
    """Plucked chords over a bass and a drum, at the examples' level."""
    rng, beat = np.random.default_rng(seed), round(0.3 * rate)
    time, sound = np.arange(3 * beat) / rate, np.zeros(round(seconds * rate) + 3 * beat)
    for number, start in enumerate(range(0, round(seconds * rate), beat)):
        root = (0, 5, 9, 7)[number // 4 % 4]
        for step in (root - 12, root + 7, root + rng.choice([12, 14, 16, 19])):
            pitch = 196 * 2 ** (step / 12)
            for harmonic in range(1, min(9, int(0.45 * rate / pitch))):
                partial = np.sin(2 * np.pi * pitch * harmonic * time + rng.uniform(0, 6)) / harmonic
                sound[start : start + 3 * beat] += partial * np.exp(-time * (4 + harmonic)) * np.minimum(time * 200, 1)
        sound[start : start + 3 * beat] += (
            rng.standard_normal(3 * beat) * np.exp(-time * 50) * (0.2 + 0.4 * (number % 2))
        )
    sound = sound[: round(seconds * rate)]
    return (0.05 * sound / sound.std()).astype(np.float32)


def laid_out(rate, *parts):
    """Sounds and the lengths of pauses, end to end, and the slice of each."""
    sounds = [np.zeros(round(each * rate), np.float32) if np.isscalar(each) else each for each in parts]
    ends = np.cumsum([len(each) for each in sounds])
    return np.concatenate(sounds), [slice(end - len(each), end) for end, each in zip(ends, sounds, strict=True)]


def clipped(samples, share=0.03):
    ceiling = np.quantile(np.abs(samples), 1 - share)
    return samples.clip(-ceiling, ceiling)


def with_clicks(samples, rate, every_seconds=0.17, seed=0):
    damaged, length = samples.copy(), rate // 2_000
    for number, start in enumerate(range(rate // 5, len(samples) - rate // 5, round(every_seconds * rate))):
        damaged[start : start + length] += signals.hiss(length, 4 * samples.std(), seed + number)
    return damaged
