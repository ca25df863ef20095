"""Generated noise that stands for all the noises which a model is not being taught."""

import numpy as np

from unhiss.training.corpus import Corpus
from unhiss.training.scenes import synthesis
from unhiss.training.scenes.effects import decibels, unit

_KINDS = (synthesis.coloured, synthesis.impacts, synthesis.coloured, synthesis.rumble, synthesis.hiss, synthesis.chirps)
_SECONDS = 4


def generated_noise(beside: Corpus, count: int, seed: int) -> Corpus:
    """In the store of `beside`, and at its rate."""
    rng, rate, recordings = np.random.default_rng(seed), beside.rate, []
    for number in range(count):
        sound, floor = (unit(make(_SECONDS * rate, rate, rng)) for make in (_KINDS[number % len(_KINDS)], _KINDS[0]))
        recordings += beside.add(f"generated-{number}", sound + floor * decibels(-12), rate)
    return Corpus(beside.store, rate, recordings)
