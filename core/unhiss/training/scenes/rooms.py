"""A voice in a room, and the same voice as it should sound afterwards."""

import numpy as np
import scipy.fft
from numpy.random import Generator

from unhiss.base.arrays import Floats
from unhiss.training.corpus import Corpus
from unhiss.training.scenes.effects import at_speed, decibels, filtered, log_uniform

_KEPT_DECAY_SECONDS = 0.12  # Early reflections are heard as part of the voice, and cannot be told from it.
_LONGEST_SECONDS = 1.5
_DIRECT_SECONDS = 0.0025
_MEASURED_SHARE = 0.7


def _decay(length: int, rate: int, seconds: float) -> Floats:
    """Falls by 60 dB in that time."""
    decay: Floats = np.exp(np.maximum(np.arange(length, dtype=np.float32) * np.float32(-6.9 / (seconds * rate)), -40))
    return decay


def _measured(rooms: Corpus, length: int, rate: int, rng: Generator) -> Floats:
    response = rooms.read(rooms.recordings[int(rng.integers(len(rooms.recordings)))], 0, 3 * rooms.rate)
    response = at_speed(response[np.abs(response).argmax() :], log_uniform(rng, 0.75, 1.5) * rooms.rate / rate, length)
    # Rooms that get measured are larger than those that people talk in.
    return response * _decay(length, rate, log_uniform(rng, 0.3, 2)) if rng.random() < 0.6 else response


def _generated(length: int, rate: int, rng: Generator) -> Floats:
    """Single echoes, and then a dense tail whose treble dies first."""
    seconds = log_uniform(rng, 0.2, 1.1)
    dull = filtered(rng.standard_normal(length, np.float32), rate, rng, 2, rng.uniform(-6, -1))
    response: Floats = dull / dull.std() * _decay(length, rate, seconds)
    response += rng.standard_normal(length, np.float32) * _decay(length, rate, seconds * rng.uniform(0.4, 1))
    response *= 1 - _decay(length, rate, rng.uniform(0.02, 0.2))
    echoes = rng.integers(round(0.05 * rate), size=rng.integers(2, 14))
    response[echoes] += rng.normal(0, 0.2, len(echoes)) * np.linalg.norm(response)
    return response


def in_a_room(voice: Floats, rate: int, rooms: Corpus | None, rng: Generator) -> tuple[Floats, Floats]:
    """With all of the room, and with its decay cut short. The tail wraps round, so the start is not dry."""
    length = min(len(voice), round(_LONGEST_SECONDS * rate))
    measured = rooms is not None and rng.random() < _MEASURED_SHARE
    response = _measured(rooms, length, rate, rng) if rooms and measured else _generated(length, rate, rng)
    # A measured direct sound has its loudspeaker's colour and distance, so it is replaced.
    response[: round(_DIRECT_SECONDS * rate)] = 0
    response *= decibels(-rng.triangular(-10, 4, 20)) / (np.linalg.norm(response) + 1e-9)
    response[0] = 1
    responses = np.stack([response, response * _decay(length, rate, _KEPT_DECAY_SECONDS)])
    whole, kept = scipy.fft.irfft(scipy.fft.rfft(voice) * scipy.fft.rfft(responses, len(voice)), len(voice))
    return whole, kept
