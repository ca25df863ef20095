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


def fixed_mixtures(
    material: Material, count: int, seconds: float, snrs_db: Sequence[float] = (0, 5, 10)
) -> Iterator[tuple[Floats, Floats]]:
    """(clean, noisy) pairs that are the same on every call, and spread over all the noises."""
    rng, speech = np.random.default_rng(0), material.speech
    noises = material.noise.recordings
    spread = noises if len(noises) <= count else [noises[number * len(noises) // count] for number in range(count)]
    for snr_db, recording in islice(zip(cycle(snrs_db), cycle(spread)), count):
        clean = speech.excerpt(speech.pick(rng), round(seconds * speech.rate), rng)
        if clean.any():
            yield clean, clean + at_snr(noise_excerpt(material.noise, len(clean), rng, recording), clean, snr_db)
