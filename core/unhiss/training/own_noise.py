"""A model for a noise of which there are only a few seconds: a ready speech dictionary, and a new one for the noise."""

import tempfile
from os import PathLike
from pathlib import Path

from unhiss.audio.blocks import sliced
from unhiss.audio.reader import open_audio
from unhiss.errors import InputError, naming
from unhiss.methods.interface import Device
from unhiss.models.catalogue import SPEECH_DICTIONARY, ModelLike, load_model
from unhiss.models.file import Model
from unhiss.options import RawFormat, Span
from unhiss.settings import DEFAULT_LIMITS, Limits
from unhiss.training.corpus import Corpus, append_recording
from unhiss.training.plan import check_has_speech_dictionary, plan_training
from unhiss.training.run import Material
from unhiss.training.trainer import train_on_material

SHORTEST_SECONDS = 0.5
LONGEST_SECONDS = 120
_FRAMES_PER_BASIS = 8
_FRAMES_PER_COMPONENT = 32


def learn_noise(
    path: str | PathLike[str],
    span: tuple[float, float] | None = None,
    *,
    model: ModelLike = None,
    device: Device = "auto",
) -> Model:
    """Learn from a recording of noise alone, or from the seconds `span` of one. `model` gives the speech dictionary."""
    with naming(path):
        return noise_model(Path(path), Span(*span) if span else None, model, device)


def noise_model(
    path: Path,
    span: Span | None,
    model: ModelLike,
    device: Device,
    raw: RawFormat | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Model:
    start = load_model(model or SPEECH_DICTIONARY)
    check_has_speech_dictionary(start.header)
    rate = start.header.sample_rate
    assert rate
    with tempfile.TemporaryFile() as store, open_audio(path, raw=raw, limits=limits) as reader:
        first, last = span or (0, LONGEST_SECONDS)
        length = round(min(last - first, LONGEST_SECONDS) * reader.info.rate)
        blocks = sliced(reader.blocks(round(first * reader.info.rate)), 0, length)
        with naming("the noise"):
            noise = Corpus(store, rate, [append_recording(store, "noise", blocks, reader.info.rate, rate)])
        if noise.seconds < SHORTEST_SECONDS:
            raise InputError(f"the noise lasts {noise.seconds:.2f} s; give {SHORTEST_SECONDS} s or more")

        frames = round(2 * noise.seconds / start.frame_seconds)
        settings = dict(start.header.settings)
        for name, frames_each in (("noise_bases", _FRAMES_PER_BASIS), ("noise_components", _FRAMES_PER_COMPONENT)):
            if name in settings:
                settings[name] = min(settings[name], max(1, frames // frames_each))
        settings |= {"search": False} if "search" in settings else {}
        plan = plan_training(start.header.method, settings, start=start.header, has_speech=False)
        nothing = noise.subset([])
        return train_on_material(
            plan, Material(nothing, noise), start, held_out=Material(nothing, nothing), device=device
        )
