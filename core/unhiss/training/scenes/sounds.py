"""The two halves of a scene, talk and noise, drawn from the corpora and from the generators."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from unhiss.base.arrays import Floats
from unhiss.training.corpus import Corpus, Recording
from unhiss.training.mixing import noise_excerpt
from unhiss.training.scenes import synthesis, voices
from unhiss.training.scenes.drying import dried
from unhiss.training.scenes.effects import at_speed, decibels, faded, filtered, in_room, log_uniform, unit, wandering

_SPARE_SAMPLES = 256  # So that a resampled excerpt does not fall short.
Maker = Callable[[int, int, Generator], Floats]


def _speed(rng: Generator, lowest: float, highest: float) -> float:
    """In steps, for each of which the resampler has an exact filter."""
    return round(32 * log_uniform(rng, lowest, highest)) / 32


def voice(speech: Corpus, recording: Recording, length: int, rate: int, rng: Generator) -> Floats:
    """At `rate`, and mostly at another pitch. A short recording is repeated."""
    kind = rng.random()
    speed = (1 if kind < 0.3 else _speed(rng, 0.87, 1.17 if kind < 0.93 else 1.45)) * speech.rate / rate
    needed = round(length * speed) + _SPARE_SAMPLES
    return at_speed(np.resize(faded(speech.excerpt(recording, needed, rng), speech.rate), needed), speed, length)


def talk(speech: Corpus, recording: Recording, length: int, rate: int, rng: Generator) -> tuple[Floats, float]:
    """With pauses and turns, and by how many dB the quieter turn lies under the other."""

    def said(recording: Recording, length: int) -> Floats:
        return dried(voice(speech, recording, length, rate, rng), rate)

    kind, turn_db = rng.random(), 0.0
    if kind < 0.03:
        return voices.held_vowel(length, rate, rng), turn_db
    if kind < 0.35:  # Read speech has fewer pauses than talk does.
        spoken = faded(said(recording, round(length * rng.uniform(0.45, 0.9))), rate)
        sound = np.roll(np.pad(spoken, (0, length - len(spoken))), rng.integers(length))
    elif kind < 0.47:
        cut, turn_db = round(length * rng.uniform(0.25, 0.75)), rng.uniform(0, 28)
        first = faded(said(recording, cut), rate)
        second = faded(said(speech.pick(rng), length - cut), rate) * decibels(-turn_db)
        sound = np.concatenate([first, second][:: rng.choice([1, -1])])
    else:
        sound = said(recording, length) * wandering(length, rate, rng, 1.5, rng.uniform(0, 3))
    return voices.whispered(sound, rate, rng) if rng.random() < 0.025 else sound, turn_db


def soundscape(speech: Corpus, noise: Corpus, length: int, rate: int, rng: Generator) -> Floats:
    """Up to three noises, often over a floor. It has unit power."""

    def recorded(length: int, rate: int, rng: Generator) -> Floats:
        speed = _speed(rng, 0.65, 1.5) * noise.rate / rate
        sound = at_speed(noise_excerpt(noise, round(length * speed) + _SPARE_SAMPLES, rng), speed, length)
        sound = filtered(sound[:: rng.choice([1, 1, 1, 1, -1])], rate, rng, rng.uniform(0, 5), rng.normal(-0.7, 1.8))
        return in_room(sound, rate, rng, rng.uniform(0.2, 1.0), rng.uniform(-10, 8)) if rng.random() < 0.3 else sound

    def babble(length: int, rate: int, rng: Generator) -> Floats:
        talkers, speed = round(log_uniform(rng, 3.5, 14)), _speed(rng, 0.9, 1.15) * speech.rate / rate
        crowd: Floats = np.zeros(round(length * speed) + _SPARE_SAMPLES, np.float32)
        for _ in range(talkers):
            crowd += np.resize(speech.excerpt(speech.pick(rng), len(crowd), rng), len(crowd)) * decibels(
                rng.normal(0, 2)
            )
        crowd = at_speed(crowd, speed, length)
        if talkers < 6 or rng.random() < 0.75:  # A few dry voices would be speech, not noise.
            crowd = in_room(crowd, rate, rng, rng.uniform(0.3, 1.5), rng.uniform(-15, 0))
        return filtered(crowd, rate, rng, 3, rng.normal(-0.7, 1.3)) * wandering(length, rate, rng, 1, 1.5)

    def surroundings(length: int, rate: int, rng: Generator) -> Floats:
        """A street, a canteen or an office: many things at a distance, none of which stands out."""
        speed = _speed(rng, 0.6, 1.1) * noise.rate / rate
        needed = round(length * speed) + _SPARE_SAMPLES
        things = [noise_excerpt(noise, needed, rng) * decibels(rng.normal(0, 4)) for _ in range(rng.integers(3, 8))]
        sound = in_room(
            at_speed(np.sum(things, 0), speed, length), rate, rng, rng.uniform(0.3, 1.2), rng.uniform(-9, 3)
        )
        sound = unit(filtered(sound, rate, rng, 3, rng.uniform(-5, -1)))
        return sound + unit(babble(length, rate, rng)) * decibels(rng.uniform(-8, 6)) if rng.random() < 0.5 else sound

    chances: dict[Maker, float] = {
        recorded: 0.42,
        babble: 0.11,
        surroundings: 0.15,
        synthesis.coloured: 0.08,
        synthesis.impacts: 0.07,
        synthesis.hiss: 0.11,
        synthesis.hum: 0.035,
        synthesis.chirps: 0.015,
        synthesis.music: 0.01,
    }
    makers = list(chances)
    total: Floats = np.zeros(length, np.float32)
    for layer, choice in enumerate(rng.choice(len(makers), rng.choice([1, 1, 2, 2, 3]), p=list(chances.values()))):
        total += unit(makers[choice](length, rate, rng)) * decibels(-rng.uniform(0, 15) * bool(layer))
    total = unit(total)
    if rng.random() < 0.5:
        total += unit(synthesis.coloured(length, rate, rng)) * decibels(rng.uniform(-30, -8))
    if rng.random() < 0.2:
        total += unit(synthesis.rumble(length, rate, rng)) * decibels(rng.uniform(-10, 10))
    return unit(total)
