"""Scenes for the detector: talk, music and the like in turns or together, with the truth about each step of time."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from unhiss.audio.level import TINY, local_mean, local_minimum, rms, widened
from unhiss.base.arrays import Floats
from unhiss.pipeline.detection.detector import Heard
from unhiss.pipeline.detection.features import step_power
from unhiss.pipeline.detection.frames import RATE_HZ, Grid
from unhiss.training.corpus import Corpus
from unhiss.training.mixing import noise_excerpt
from unhiss.training.scenes import sounds, synthesis, voices
from unhiss.training.scenes.effects import (
    at_speed,
    decibels,
    filtered,
    frequencies,
    high_pass,
    in_room,
    log_uniform,
    shaped,
    unit,
    wandering,
)
from unhiss.training.scenes.rooms import in_a_room

GRID = Grid(RATE_HZ)
STEPS = 128
_LENGTH = STEPS * GRID.step
# Noise also comes just as the others do. Otherwise whatever is loud and alone would be music.
_KIND_SHARES = {"music": 0.36, "singing": 0.05, "applause": 0.06, "laughter": 0.05, "noise": 0.48}
# How far over the noise each must be. A voice in loud noise is better off cleaned. In between, either answer will do.
_OVER_NOISE_DB = {"music": (-3, 5), "singing": (6, 14), "applause": (0, 6), "laughter": (8, 16)}


@dataclass(frozen=True)
class Sources:
    speech: Corpus
    noise: Corpus
    rooms: Corpus
    music: Corpus
    singing: Corpus
    applause: Corpus
    laughter: Corpus


def _power(signal: Floats) -> Floats:
    return step_power(np.square(np.abs(GRID.spectrum(signal)))) + np.float32(TINY)


def _smooth_db(power: Floats, radius: int) -> Floats:
    level: Floats = 10 * np.log10(local_mean(power, np.ones(len(power), bool), radius))
    return level


def _gate(start: int, stop: int, rng: Generator) -> Floats:
    """Open between two samples, with a cut or a fade at each."""
    rise, fall = (log_uniform(rng, 0.005, 0.03 if rng.random() < 0.6 else 1.5) * RATE_HZ for _ in range(2))
    time = np.arange(_LENGTH, dtype=np.float32)
    opening, closing = (time - start) / rise if start else 1, (stop - time) / fall if stop < _LENGTH else 1
    gate: Floats = np.clip(np.minimum(opening, closing), 0, 1) * np.ones(_LENGTH, np.float32)
    return gate


def _anywhere(rng: Generator) -> tuple[int, int]:
    length = round(_LENGTH * rng.uniform(0.12, 1.5))
    start = int(rng.integers(-length // 2, _LENGTH - length // 2))
    return max(0, start), min(_LENGTH, start + length)


def _played(corpus: Corpus, rng: Generator, spread: float) -> Floats:
    """At another speed and colour. Every folder has nearly the same chance, however much it holds."""
    folders = sorted({each.folder for each in corpus.recordings})
    folder = folders[rng.integers(len(folders))]
    chosen = corpus.subset(each for each in corpus.recordings if each.folder == folder)
    recording = (chosen if rng.random() < 0.6 else corpus).pick(rng)
    speed = round(64 * log_uniform(rng, 1 / spread, spread)) / 64 * corpus.rate / RATE_HZ
    sound = at_speed(noise_excerpt(corpus, round(_LENGTH * speed) + 256, rng, recording), speed, _LENGTH)
    sound = filtered(sound, RATE_HZ, rng, rng.uniform(0, 4), rng.normal(0, 1.5))
    return unit(
        in_room(sound, RATE_HZ, rng, rng.uniform(0.2, 1.5), rng.uniform(-5, 12)) if rng.random() < 0.3 else sound
    )


def _siren(length: int, rate: int, rng: Generator) -> Floats:
    """A wail, a yelp, two notes in turn, or an engine that is revved."""
    turn = np.sin(2 * np.pi * (np.arange(length) * log_uniform(rng, 0.08, 4) / rate + rng.random()))
    course = (turn, np.tanh(40 * turn), np.log(wandering(length, rate, rng, 1, 5)))[rng.integers(3)]
    pitch = (
        log_uniform(rng, 60, 1_300) * np.exp(rng.uniform(0.08, 0.4) * course) * wandering(length, rate, rng, 0.5, 0.1)
    )
    sound = synthesis.harmonics(np.cumsum(pitch) / rate, int(0.45 * rate / pitch.max()), rng, 6)
    sound += unit(synthesis.coloured(length, rate, rng)) * decibels(rng.uniform(-35, -5))
    return in_room(sound * wandering(length, rate, rng, 2, 3), rate, rng, rng.uniform(0.3, 2), rng.uniform(-8, 10))


def _content(sources: Sources, kind: str, rng: Generator) -> Floats:
    if kind == "noise" and rng.random() < 0.15:
        return unit((_siren, _siren, synthesis.hum)[rng.integers(3)](_LENGTH, RATE_HZ, rng))
    if kind == "music" and rng.random() < 0.07:
        return unit(synthesis.music(_LENGTH, RATE_HZ, rng))
    corpus: Corpus = getattr(sources, kind)
    sound = _played(corpus, rng, 1.45 if kind == "music" else 1.2)
    if kind == "music" and rng.random() < 0.2:  # A song.
        sound += _played(sources.singing, rng, 1.2) * decibels(rng.uniform(-6, 8))
    elif kind != "singing" and rng.random() < (
        0.15 if kind in ("music", "noise") else 0.35
    ):  # A fuller band, or a crowd.
        sound += _played(corpus, rng, 1.3) * decibels(rng.uniform(-8, 0))
    return unit(sound)


def _talk(sources: Sources, start: int, stop: int, rng: Generator) -> tuple[Floats, Floats]:
    """One or two turns, and whether each step holds speech."""
    sound, spoken = np.zeros(_LENGTH, np.float32), np.zeros(STEPS, bool)
    cut = int(rng.integers(start, stop)) if rng.random() < 0.4 else stop
    turns = [(start, cut), (cut + round(rng.uniform(0, 2) * RATE_HZ), stop)]
    for (first, last), level_db in zip(turns, rng.permutation([0, -rng.uniform(0, 25) * (cut < stop)]), strict=True):
        if last - first > RATE_HZ // 4:
            turn = np.zeros(_LENGTH, np.float32)
            voice = sounds.voice(sources.speech, sources.speech.pick(rng), last - first, RATE_HZ, rng)
            turn[first:last] = unit(voices.whispered(voice, RATE_HZ, rng)) if rng.random() < 0.02 else voice
            spoken |= _power(turn) > decibels(-22) ** 2
            sound += turn * decibels(level_db)
    return filtered(sound, RATE_HZ, rng, rng.uniform(0, 3.5), rng.normal(-0.3, 1)), spoken.astype(np.float32)


def _line(rng: Generator) -> Floats:
    """The gains of the band that reaches us."""
    hz, kind = frequencies(_LENGTH, RATE_HZ), rng.random()
    top_hz = rng.uniform(3_300, 4_000) if kind < 0.3 else rng.uniform(4_000, 7_500) if kind < 0.42 else 8_500
    band = np.clip((top_hz - hz) / rng.uniform(60, 400), 0, 1)
    return band * high_pass(hz, rng.uniform(150, 350), rng.uniform(3, 14)) if kind < 0.2 else band


def _noise(sources: Sources, rng: Generator, *, faint: bool) -> Floats:
    if faint and rng.random() < 0.35:
        noise = unit(synthesis.hiss(_LENGTH, RATE_HZ, rng))
    else:
        noise = sounds.soundscape(sources.speech, sources.noise, _LENGTH, RATE_HZ, rng)
    noise *= decibels(-rng.uniform(15, 55) if faint else -rng.uniform(-5, 20)) * (not faint or rng.random() > 0.08)
    if rng.random() < 0.2:
        passing = _played(sources.noise, rng, 1.4) if rng.random() < 0.9 else synthesis.hum(_LENGTH, RATE_HZ, rng)
        noise += passing * _gate(*_anywhere(rng), rng) * decibels(rng.uniform(-20, 5))
    return noise


def programme(sources: Sources, rng: Generator) -> tuple[Floats, Heard]:
    """Samples at RATE_HZ, and the truth about them. NaN stands where any answer will do."""
    kind = str(rng.choice(list(_KIND_SHARES), p=list(_KIND_SHARES.values()))) if rng.random() < 0.8 else None
    talk_at, content_at, lowest_db = _anywhere(rng) if rng.random() < 0.6 else (0, _LENGTH), _anywhere(rng), -25
    if kind and rng.random() < 0.5:  # In turns.
        cut, pause = round(_LENGTH * rng.uniform(0.2, 0.8)), round(rng.uniform(0, 1.5) * RATE_HZ)
        places = [(0, cut), (min(cut + pause, _LENGTH - 1), _LENGTH)]
        (talk_at, content_at), lowest_db = places[:: rng.choice([1, -1])], -12

    speech: Floats = np.zeros(_LENGTH, np.float32)
    spoken: Floats = np.zeros(STEPS, np.float32)
    room_db = -30.0
    if rng.random() < 0.8:
        speech, spoken = _talk(sources, *talk_at, rng)
        if rng.random() < 0.45:
            speech, wanted = in_a_room(speech, RATE_HZ, sources.rooms, rng)
            room_db = max(room_db, 20 * np.log10(rms(speech - wanted) / rms(wanted)))
            speech *= np.float32(rms(wanted) / rms(speech))
    content: Floats = np.zeros(_LENGTH, np.float32)
    if kind:
        content = _content(sources, kind, rng) * _gate(*content_at, rng) * decibels(rng.uniform(lowest_db, 6))
    noise, band = _noise(sources, rng, faint=rng.random() < (0.75 if kind else 0.3)), _line(rng)
    speech, content, noise = (shaped(each, band) for each in (speech, content, noise))
    content, noise = (0 * content, noise + content) if kind == "noise" else (content, noise)
    mixture = speech + content + noise

    of_speech, of_content, of_noise, of_all = map(_power, (speech, content, noise, mixture))
    unsure, kinds = np.float32(np.nan), {name: np.zeros(STEPS, np.float32) for name in _OVER_NOISE_DB}
    content_db = _smooth_db(of_content, 3)
    if kind in kinds:
        (least, enough), over = _OVER_NOISE_DB[kind], content_db - _smooth_db(of_noise, 3)
        sounding = content_db > max(float(content_db.max()) - 30, -60)
        kinds[kind][:] = np.where(sounding & (over > least), np.where(over > enough, 1, unsure), 0)
        if kind in ("music", "singing"):  # Both are kept, so there is no need to tell them apart sharply.
            kinds["singing" if kind == "music" else "music"][kinds[kind] != 0] = unsure
    talking = local_minimum(widened(spoken > 0, 4).astype(np.float32), 3) > 0
    lead = _smooth_db(of_speech, 8) - _smooth_db(of_content * talking + np.float32(TINY), 8)
    speech_db = 10 * np.log10(of_speech / of_all)
    # The voice of a song is a few dB over its band, and a bed lies much further under its talk.
    return mixture, Heard(
        speech=np.where((spoken > 0) & (speech_db < -15), unsure, spoken),
        talk=np.where(talking & (lead > 3), np.where(lead > 8, 1, unsure), 0),
        room_db=np.where((spoken > 0) & (speech_db > -3), room_db, unsure),
        **kinds,
    )
