"""Training examples, mixed on the fly."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.random import Generator

from unhiss.arrays import Floats, Spectrum
from unhiss.level import TINY
from unhiss.methods.neural.settings import NeuralSettings
from unhiss.stft import stft
from unhiss.training import synthesis
from unhiss.training.effects import (
    at_speed,
    decibels,
    faded,
    filtered,
    frequencies,
    in_room,
    log_uniform,
    shaped,
    tone_curve,
    unit,
    wandering,
)
from unhiss.training.mixing import noise_excerpt
from unhiss.training.run import Material

_LOWEST_VOICE_HZ = 50  # What a clean recording has below this is rumble, and no target.
_SAME_BAND_SHARE = 0.75


@dataclass(frozen=True)
class Scene:
    """Two spectra, (frames, bins), whose sum is the noisy input. Speech at its usual level has a power of 1."""

    speech: Spectrum
    noise: Spectrum


def _at_unit_power(spectrum: Spectrum) -> Spectrum:
    parts = spectrum.view(np.float32)
    return spectrum * np.float32((np.einsum("ij,ij->", parts, parts) / len(spectrum) + TINY) ** -0.5)


def _high_pass(hz: Floats, corner_hz: float = _LOWEST_VOICE_HZ, order: float = 6) -> Floats:
    rising: Floats = (hz / np.float32(corner_hz)) ** np.float32(order)
    return rising / (1 + rising)


class SceneMaker:
    def __init__(self, material: Material, settings: NeuralSettings, stft_size: int) -> None:
        self._speech, self._noise, self._settings, self._size = material.speech, material.noise, settings, stft_size
        self._rate = material.speech.rate
        self._length = scipy.fft.next_fast_len(round(settings.crop_seconds * self._rate), real=True)
        self._hz = np.linspace(0, self._rate / 2, stft_size // 2 + 1, dtype=np.float32)
        self._fine_hz = frequencies(self._length, self._rate)

    def make(self, rng: Generator) -> Scene:
        return self._varied(rng) if rng.random() < self._settings.variety else self._plain(rng)

    def _spectrum(self, signal: Floats) -> Spectrum:
        return stft(signal, self._size, self._settings.window)

    def _plain(self, rng: Generator) -> Scene:
        """The user's noise as it is."""
        speech = self._spectrum(self._voice(self._length, rng)) * tone_curve(self._hz, rng, 1.5) * _high_pass(self._hz)
        recording = self._noise.pick(rng)
        noise = _at_unit_power(self._spectrum(noise_excerpt(self._noise, self._length, rng, recording)))
        # Where the noise was recorded, speech has no more band either. Above it, speech would give itself away.
        if recording.top_hz < self._rate / 2 and rng.random() < _SAME_BAND_SHARE:
            speech *= self._hz < recording.top_hz
        return Scene(_at_unit_power(speech), noise * decibels(-rng.uniform(*self._settings.snr_db)))

    def _varied(self, rng: Generator) -> Scene:
        talk, turn_db = self._talk(rng)
        microphone = tone_curve(self._fine_hz, rng, rng.uniform(0, 4), rng.normal(-0.3, 1.0))
        speech = unit(shaped(talk, microphone * _high_pass(self._fine_hz)))

        snr_db, luck = rng.uniform(*self._settings.snr_db), rng.random()
        if luck < 0.22:  # Good recordings must come through unharmed.
            snr_db = rng.uniform(20, 35) if luck < 0.1 else 100
        noise = self._soundscape(rng) * decibels(-snr_db - 0.8 * turn_db)
        if luck > 0.98:
            speech *= 0
        if rng.random() < 0.25:
            return self._in_narrow_band(speech, noise, rng)
        return Scene(self._spectrum(speech), self._spectrum(noise))

    def _in_narrow_band(self, speech: Floats, noise: Floats, rng: Generator) -> Scene:
        """Mostly the telephone's. The samples are filtered, since real frames leak into the empty band."""
        hz, telephone = self._fine_hz, rng.random() < 0.8
        top = rng.uniform(3300, 4000) if telephone else rng.uniform(4000, 7800)
        band = np.clip((top - hz) / rng.uniform(60, 400), 0, 1)
        if telephone and rng.random() < 0.7:
            band *= _high_pass(hz, rng.uniform(150, 350), rng.uniform(3, 14))
        speech, noise = shaped(speech, band), shaped(noise, band)
        if rng.random() < 0.4:  # What rounding leaves in the empty band.
            noise += rng.standard_normal(self._length, np.float32) * decibels(rng.uniform(-80, -50))
        # A recording at a lower rate has no upper bins at all.
        present = self._hz <= (np.inf if rng.random() < 0.4 else 4000 if telephone else top)
        return Scene(self._spectrum(speech) * present, self._spectrum(noise) * present)

    def _voice(self, length: int, rng: Generator) -> Floats:
        speed = log_uniform(rng, 0.87, 1.17)
        excerpt = self._speech.excerpt(self._speech.pick(rng), round(length * speed), rng)
        return at_speed(excerpt, speed, length) if rng.random() < 0.7 else np.resize(excerpt, length)

    def _talk(self, rng: Generator) -> tuple[Floats, float]:
        """Speech with pauses and turns, and by how many dB the second speaker differs from the first."""
        length, rate, luck, turn_db = self._length, self._rate, rng.random(), 0.0
        if luck < 0.4:  # Read speech has fewer pauses than talk does.
            spoken = faded(self._voice(round(length * rng.uniform(0.45, 0.9)), rng), rate)
            talk = np.roll(np.pad(spoken, (0, length - len(spoken))), rng.integers(length))
        elif luck < 0.5:
            cut, turn_db = round(length * rng.uniform(0.25, 0.75)), rng.uniform(0, 32)
            turns = [
                faded(self._voice(cut, rng), rate),
                faded(self._voice(length - cut, rng), rate) * decibels(-turn_db),
            ]
            talk = np.concatenate(turns[:: rng.choice([1, -1])])
        else:
            talk = self._voice(length, rng)
        if rng.random() < 0.12:
            talk = in_room(talk, rate, rng, rng.uniform(0.1, 0.5), rng.uniform(4, 20))
        return talk, turn_db

    def _soundscape(self, rng: Generator) -> Floats:
        makers = (self._recorded, self._babble, *(getattr(synthesis, name) for name in _GENERATED))
        chances = (0.38, 0.24, *_GENERATED.values())
        total = np.zeros(self._length, np.float32)
        for layer, choice in enumerate(rng.choice(len(makers), rng.choice([1, 2, 2, 3]), p=chances)):
            total += unit(makers[choice](self._length, self._rate, rng)) * decibels(-rng.uniform(0, 15) * bool(layer))
        total = unit(total)
        if rng.random() < 0.5:
            total += unit(synthesis.coloured(self._length, self._rate, rng)) * decibels(rng.uniform(-30, -8))
        if rng.random() < 0.3:
            total += unit(synthesis.rumble(self._length, self._rate, rng)) * decibels(rng.uniform(-10, 10))
        return unit(total)

    def _recorded(self, length: int, rate: int, rng: Generator) -> Floats:
        speed = log_uniform(rng, 0.6, 1.5)
        noise = at_speed(noise_excerpt(self._noise, round(length * speed) + 64, rng), speed, length)
        noise = filtered(noise[:: rng.choice([1, 1, 1, -1])], rate, rng, rng.uniform(0, 6), rng.normal(-1, 2))
        return in_room(noise, rate, rng, rng.uniform(0.2, 1.2), rng.uniform(-10, 8)) if rng.random() < 0.35 else noise

    def _babble(self, length: int, rate: int, rng: Generator) -> Floats:
        crowd, talkers = np.zeros(length, np.float32), round(log_uniform(rng, 2.5, 16))
        speed = log_uniform(rng, 0.9, 1.15)
        for _ in range(talkers):
            voice = self._speech.excerpt(self._speech.pick(rng), length, rng)
            crowd += np.resize(voice, length) * decibels(rng.normal(0, 3))
        crowd = at_speed(np.tile(crowd, 2)[: round(length * speed) + 64], speed, length)
        if talkers < 5 or rng.random() < 0.75:  # A few dry voices would be speech, not noise.
            crowd = in_room(crowd, rate, rng, rng.uniform(0.3, 1.5), rng.uniform(-15, 0))
        return filtered(crowd, rate, rng, 3, rng.normal(-0.7, 1.3)) * wandering(length, rate, rng, 1, 1.5)


_GENERATED = {"coloured": 0.12, "impacts": 0.13, "hum": 0.04, "music": 0.05, "chirps": 0.04}
