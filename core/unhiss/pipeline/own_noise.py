"""A model for a noise of which there are only a few seconds: a ready speech dictionary, and a new one for the noise."""

import hashlib
from os import PathLike
from pathlib import Path

import numpy as np

from unhiss.audio.blocks import mono, resampled, sliced
from unhiss.audio.formats import RawFormat
from unhiss.audio.reader import open_audio
from unhiss.base.errors import InputError, naming
from unhiss.base.settings import DEFAULT_LIMITS, Device, Limits
from unhiss.methods.catalogue import SPEECH_DICTIONARY, ModelLike, load_model
from unhiss.methods.model import Model
from unhiss.methods.nmf.dictionary import frames_of, learn
from unhiss.methods.nmf.settings import NmfSettings
from unhiss.methods.table import check_has_speech_dictionary
from unhiss.pipeline.options import Span

SHORTEST_SECONDS = 0.5
LONGEST_SECONDS = 120
_FRAMES_EACH = {"noise_bases": 8, "noise_components": 32}


def learn_noise(
    path: str | PathLike[str],
    span: tuple[float, float] | None = None,
    *,
    model: ModelLike = None,
    device: Device = "auto",
) -> Model:
    """Learn from a recording of noise alone, or from the seconds `span` of one. `model` gives the speech dictionary."""
    with naming(path):
        return noise_model(Path(path), Span(*span) if span else None, model)


def noise_model(
    path: Path,
    span: Span | None,
    model: ModelLike,
    raw: RawFormat | None = None,
    limits: Limits = DEFAULT_LIMITS,
    track: int | None = None,
) -> Model:
    start = load_model(model or SPEECH_DICTIONARY)
    check_has_speech_dictionary(start.header.method)
    rate, size = start.header.sample_rate, start.header.stft_size
    assert rate and size
    with open_audio(path, raw=raw, limits=limits, track=track) as reader, naming("the noise"):
        first, last = span or (0, LONGEST_SECONDS)
        length = round(min(last - first, LONGEST_SECONDS) * reader.info.rate)
        blocks = map(mono, sliced(reader.blocks(round(first * reader.info.rate)), 0, length))
        noise = np.concatenate([np.empty((0, 1)), *resampled(blocks, reader.info.rate, rate)])[:, 0]
    if len(noise) < SHORTEST_SECONDS * rate:
        raise InputError(f"the noise lasts {len(noise) / rate:.2f} s; give {SHORTEST_SECONDS} s or more")
    if noise.var() < 1e-20:
        raise InputError("the noise: the recording is silent")

    level = np.sqrt(noise.var() * len(noise) / np.count_nonzero(noise))
    frames = frames_of([noise / level], size, start.settings.window)
    counts = {name: start.header.settings[name] for name in _FRAMES_EACH.keys() & start.header.settings}
    fitted = start.with_settings(
        **{name: min(count, max(1, len(frames) // _FRAMES_EACH[name])) for name, count in counts.items()}
    )
    assert isinstance(fitted.settings, NmfSettings)
    learnt = learn(frames, fitted.settings, "noise", np.random.default_rng(0), lambda: None)
    digest = hashlib.sha256(noise.tobytes()).hexdigest()
    about: dict[str, object] = {"data_digest": digest, "validation": None, "search": [], "notes": []}
    return Model(fitted.header.model_copy(update=about), start.tensors | learnt.tensors("noise"))
