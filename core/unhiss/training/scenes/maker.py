"""Putting a scene together: a voice, its room and microphone, the noise, and the line that carries them."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
from numpy.random import Generator

from unhiss.audio.level import TINY, rms
from unhiss.audio.stft import stft
from unhiss.base.arrays import Floats, Spectrum
from unhiss.methods.neural.settings import NeuralSettings
from unhiss.training.corpus import Recording
from unhiss.training.mixing import noise_excerpt
from unhiss.training.run import Material
from unhiss.training.scenes import amr, sounds
from unhiss.training.scenes.codecs import coded
from unhiss.training.scenes.effects import at_speed, decibels, frequencies, high_pass, shaped, tone_curve, unit
from unhiss.training.scenes.rooms import in_a_room

_LOWEST_VOICE_HZ = 50  # What a clean recording has below this is rumble, and no target.
_NARROW_HZ = 8_000
_WIDE_SHARE = 0.35  # Of the scenes, beyond their own share, for the recordings that have a band above that.
_SAME_BAND_SHARE = 0.9
_EDGE_STEP_HZ, _CLIFF = 500, 30  # A fall in power over two such steps.
_ROOM_SHARE, _BAND_LIMIT_SHARE, _CODEC_SHARE = 0.45, 0.2, 0.08


@dataclass(frozen=True)
class Scene:
    """Two spectra, (frames, bins), whose sum is the noisy input. Speech at its usual level has a power of 1."""

    speech: Spectrum
    noise: Spectrum
    """All that is to go, a room's late reverberation included."""
    room: Floats | None = None
    """The share of each bin of `noise` that is such reverberation."""


def _at_unit_power(spectrum: Spectrum) -> Spectrum:
    parts = spectrum.view(np.float32)
    scaled: Spectrum = spectrum * np.float32((np.einsum("ij,ij->", parts, parts) / len(spectrum) + TINY) ** -0.5)
    return scaled


class SceneMaker:
    """Speech with no band above 8 kHz is mixed at 16 kHz: that is faster, and teaches nothing false about the top."""

    def __init__(self, material: Material, settings: NeuralSettings, stft_size: int) -> None:
        if settings.amr:
            amr.library()  # If it is missing, say so now and not at the first call.
        speech, hop = material.speech, stft_size // 2
        hops = scipy.fft.next_fast_len(round(settings.crop_seconds * speech.rate / hop), real=True)
        self._speech, self._variety, self._bins = speech, settings.variety, hop + 1
        self.length = hop * hops
        self._wide_speech = speech.subset(each for each in speech.recordings if each.top_hz > _NARROW_HZ)
        self._wide = _Mixer(material, settings, speech.rate, hop, hops)
        narrow_hop = min(hop, round(hop * 2 * _NARROW_HZ / speech.rate))
        self._narrow = _Mixer(material, settings, round(speech.rate * narrow_hop / hop), narrow_hop, hops)

    def make(self, rng: Generator) -> Scene:
        wide = self._wide_speech.recordings and self._speech.rate > 2 * _NARROW_HZ and rng.random() < _WIDE_SHARE
        recording = (self._wide_speech if wide else self._speech).pick(rng)
        mixer = self._wide if recording.top_hz > _NARROW_HZ else self._narrow
        scene = mixer.varied(recording, rng) if rng.random() < self._variety else mixer.plain(recording, rng)
        empty_top = ((0, 0), (0, self._bins - scene.speech.shape[1]))
        room = None if scene.room is None else np.pad(scene.room, empty_top)
        return Scene(np.pad(scene.speech, empty_top), np.pad(scene.noise, empty_top), room)


class _Mixer:
    """Makes scenes at one rate."""

    def __init__(self, material: Material, settings: NeuralSettings, rate: int, hop: int, hops: int) -> None:
        self._material, self._settings, self._rate = material, settings, rate
        self._size, self._length = 2 * hop, hop * hops
        self._hz, self._fine_hz = frequencies(self._size, rate), frequencies(self._length, rate)
        self._no_rumble = high_pass(self._fine_hz, _LOWEST_VOICE_HZ, 6)

    def _spectrum(self, signal: Floats) -> Spectrum:
        return stft(signal, self._size, self._settings.window)

    def plain(self, recording: Recording, rng: Generator) -> Scene:
        """The user's noise as it is."""
        speech = self._spectrum(sounds.voice(self._material.speech, recording, self._length, self._rate, rng))
        speech *= tone_curve(self._hz, rng, 1.5) * high_pass(self._hz, _LOWEST_VOICE_HZ, 6)
        corpus = self._material.noise
        source, speed = corpus.pick(rng), corpus.rate / self._rate
        noise = at_speed(noise_excerpt(corpus, round(self._length * speed), rng, source), speed, self._length)
        # Where the noise was recorded, speech has no more band either. Above it, speech would give itself away.
        if source.top_hz < self._rate / 2 and rng.random() < _SAME_BAND_SHARE:
            speech *= self._hz < source.top_hz
        level = decibels(-rng.uniform(*self._settings.snr_db))
        return Scene(_at_unit_power(speech), _at_unit_power(self._spectrum(noise)) * level)

    def varied(self, recording: Recording, rng: Generator) -> Scene:
        material, length, rate = self._material, self._length, self._rate
        talk, turn_db = sounds.talk(material.speech, recording, length, rate, rng)
        microphone = tone_curve(self._fine_hz, rng, rng.uniform(0, 3.5), rng.normal(-0.3, 1.0))
        heard = wanted = unit(shaped(talk, microphone * self._no_rumble))
        late = None
        if rng.random() < _ROOM_SHARE:
            heard, wanted = in_a_room(wanted, rate, material.rooms, rng)
            heard, wanted = heard / np.float32(rms(wanted)), unit(wanted)
            late = heard - wanted

        kind = rng.random()
        if kind > 0.08:  # Good recordings must come through unharmed.
            snr_db = rng.uniform(20, 40) if kind < 0.24 else rng.uniform(*self._settings.snr_db)
            noise = sounds.soundscape(material.speech, material.noise, length, rate, rng)
            noise *= decibels(-snr_db - 0.8 * turn_db) * np.float32(rms(heard))
            heard, wanted = (noise, 0 * wanted) if kind > 0.985 else (heard + noise, wanted)
        room = None
        if late is not None and wanted.any():
            echo, rest = (np.square(np.abs(self._spectrum(each))) for each in (late, heard - wanted - late))
            room = echo / (echo + rest + TINY)
        # A corpus's band ends where its resampler or codec cut it. Noise above would teach that no voice is there.
        if (edge_hz := self._band_edge(talk, rng)) and rng.random() < _SAME_BAND_SHARE:
            band = np.clip((edge_hz - self._fine_hz) / 200, 0, 1)
            heard, wanted = shaped(heard, band), shaped(wanted, band)
        return replace(self._over_a_line(heard, wanted, rng), room=room)

    def _band_edge(self, talk: Floats, rng: Generator) -> float | None:
        """Where the talk's spectrum falls off a cliff, as no voice's does by itself."""
        power, bands = np.square(np.abs(scipy.fft.rfft(talk))), self._rate // 2 // _EDGE_STEP_HZ
        levels = power[: len(power) // bands * bands].reshape(bands, -1).sum(axis=1)
        above = np.maximum.accumulate(levels[::-1])[::-1]
        cliffs = np.flatnonzero(levels[:-2] > _CLIFF * above[2:]) * _EDGE_STEP_HZ
        if self._rate > 2 * _NARROW_HZ:
            return next((float(hz) for hz in cliffs if hz > _NARROW_HZ), None)
        # The resampler's own cliff has no room above it to be seen by. A slowed voice's lies lower.
        return next((float(hz) for hz in cliffs if hz > 0.37 * self._rate), self._rate * rng.uniform(0.44, 0.46))

    def _over_a_line(self, heard: Floats, wanted: Floats, rng: Generator) -> Scene:
        top_hz = stored_hz = self._rate / 2
        if rng.random() < _BAND_LIMIT_SHARE:
            # The samples are filtered, since real frames leak into the empty band.
            band, top_hz = self._band(rng)
            heard, wanted = shaped(heard, band), shaped(wanted, band)
            if rng.random() < 0.4:  # What rounding leaves there.
                heard += rng.standard_normal(self._length, np.float32) * decibels(rng.uniform(-80, -50))
            if rng.random() < 0.6:  # A recording at a lower rate has no upper bins at all.
                stored_hz = max(top_hz, 4_000)
        speech, mixture = self._spectrum(wanted), self._spectrum(heard)
        if rng.random() < _CODEC_SHARE * (4 if top_hz <= 4_000 else 1):
            # A codec's error cannot be undone, so it counts as speech as far as speech fills the bin.
            received = coded(heard, self._rate, top_hz, rng, amr=self._settings.amr)
            sent, mixture = mixture, self._spectrum(received)
            power = np.square(np.abs(speech))
            speech += (mixture - sent) * (power / (power + np.square(np.abs(sent - speech)) + TINY))
        present = self._hz <= stored_hz
        return Scene(speech * present, (mixture - speech) * present)

    def _band(self, rng: Generator) -> tuple[Floats, float]:
        """The gains of a narrower band, mostly the telephone's, and its top."""
        telephone = rng.random() < (0.65 if self._rate <= 2 * _NARROW_HZ else 0.2)
        top_hz = rng.uniform(3300, 4000) if telephone else rng.uniform(4000, max(4000, 0.48 * self._rate))
        band = np.clip((top_hz - self._fine_hz) / rng.uniform(60, 400), 0, 1)
        if telephone and rng.random() < 0.7:
            band *= high_pass(self._fine_hz, rng.uniform(150, 350), rng.uniform(3, 14))
        return band, top_hz
