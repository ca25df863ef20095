"""Plain mixtures of speech and noise at a stated SNR."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from unhiss.audio.level import rms
from unhiss.base.arrays import Floats
from unhiss.training.corpus import Corpus, Recording
from unhiss.training.run import Material


def at_snr(noise: Floats, speech: Floats, snr_db: float) -> Floats:
    """The noise, scaled to lie `snr_db` under the speech."""
    return noise * np.float32(rms(speech) / rms(noise) * 10 ** (-snr_db / 20))


def noise_excerpt(noise: Corpus, length: int, rng: np.random.Generator, recording: Recording | None = None) -> Floats:
    """A stretch that is not digital silence, looped if the recording is too short."""
    for _ in range(20):
        excerpt = noise.excerpt(recording or noise.pick(rng), length, rng)
        if excerpt.any():
            break
    return np.resize(np.roll(excerpt, rng.integers(len(excerpt))), length) if len(excerpt) < length else excerpt


def paired_excerpt(material: Material, number: int, length: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The same stretch of a pair's speech and of its noise, at the levels that they have to each other."""
    speech, noise = material.speech.recordings[number], material.noise.recordings[number]
    start = int(rng.integers(max(1, speech.length - length + 1)))
    level = np.float32(noise.rms / speech.rms)
    return material.speech.read(speech, start, length), material.noise.read(noise, start, length) * level


def fixed_mixtures(
    material: Material, count: int, seconds: float, snrs_db: Sequence[float]
) -> Iterator[tuple[Floats, Floats]]:
    """(clean, noisy) pairs that are the same on every call, and spread over all the noises."""
    rng, speech = np.random.default_rng(0), material.speech
    noises, length = material.noise.recordings, round(seconds * speech.rate)
    spread = range(len(noises)) if len(noises) <= count else [each * len(noises) // count for each in range(count)]
    for snr_db, number in islice(zip(cycle(snrs_db), cycle(spread)), count):
        if material.paired:
            clean, noise = paired_excerpt(material, number, length, rng)
        else:
            clean = speech.excerpt(speech.pick(rng), length, rng)
            noise = at_snr(noise_excerpt(material.noise, len(clean), rng, noises[number]), clean, snr_db)
        if clean.any():
            yield clean, clean + noise
