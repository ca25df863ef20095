"""Training any method: read the corpora, hold some out, learn, and score."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path

from unhiss.audio.stft import frame_size
from unhiss.base.errors import UsageError
from unhiss.base.progress import ignore
from unhiss.base.settings import DEFAULT_LIMITS, Device, Limits
from unhiss.batch.sources import Source
from unhiss.batch.unpacking import Paths, gather
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.methods.model import Model
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.methods.table import Method
from unhiss.models.header import ModelHeader
from unhiss.training.corpus import Corpus, load_corpus
from unhiss.training.plan import NEEDS_TORCH, TrainingPlan, can_train_networks, plan_training
from unhiss.training.run import Material, Report, TrainingProgress, TrainingRun
from unhiss.training.validation import validate

_RESAMPLED_SHARE = 0.95


def check_can_train(method: Method) -> None:
    if method.neural and not can_train_networks():
        raise UsageError(NEEDS_TORCH)


def _learning(method: Method) -> Callable[[TrainingRun, Model], Model]:
    """The function that gives weights to a model that has only its header. Modules here mirror those of `methods`."""
    check_can_train(method)
    learn: Callable[[TrainingRun, Model], Model] = import_module(f"unhiss.training.{method.module}").train
    return learn


def _band_hz(plan: TrainingPlan, speech: Corpus) -> float | None:
    """Resampling empties the top of a corpus's band, and masknet's trunk would take any sound there for noise."""
    if not isinstance(plan.settings, MasknetSettings):
        return None
    top_hz = min(plan.rate / 2, max(each.top_hz for each in speech.recordings))
    return None if top_hz == plan.rate / 2 > 1.2 * plan.settings.main_band_hz else _RESAMPLED_SHARE * top_hz


def train(
    method: str,
    *,
    speech: Paths = (),
    noise: Paths,
    rooms: Paths = (),
    settings: Mapping[str, object] | None = None,
    sample_rate: int | None = None,
    seed: int = 0,
    minutes: float | None = None,
    start_from: ModelLike = None,
    checkpoint: str | PathLike[str] | None = None,
    device: Device = "auto",
    report: Report = ignore,
) -> Model:
    """Learn a model from clean speech and from noise: files, folders or archives. Save it with `Model.save`.

    `rooms` are measured impulse responses, for the scenes of a neural method.
    A neural method writes its state to `checkpoint` as it goes, and carries on from there if the file exists.
    """
    start = None if start_from is None else load_model(start_from)
    plan = plan_training(
        method,
        settings or {},
        sample_rate=sample_rate,
        seed=seed,
        minutes=minutes,
        start=start.header if start else None,
        has_speech=bool(speech),
    )
    check_can_train(plan.method)
    with gather(speech) as speech_sources, gather(noise) as noise_sources, gather(rooms) as room_sources:
        path = Path(checkpoint) if checkpoint else None
        spoken = speech_sources if speech else None
        measured = room_sources if rooms else None
        return train_on_sources(plan, spoken, noise_sources, start, path, rooms=measured, device=device, report=report)


def train_on_sources(
    plan: TrainingPlan,
    speech: Iterable[Source] | None,
    noise: Iterable[Source],
    start: Model | None = None,
    checkpoint: Path | None = None,
    *,
    rooms: Iterable[Source] | None = None,
    device: Device = "auto",
    report: Report = ignore,
    limits: Limits = DEFAULT_LIMITS,
) -> Model:
    """Each source is read once, before the next is asked for."""

    def announced(sources: Iterable[Source], kind: str) -> Iterator[Source]:
        for number, source in enumerate(sources, 1):
            report(TrainingProgress(f"reading {kind} file {number}", 0))
            yield source

    def load(sources: Iterable[Source] | None, kind: str) -> Corpus:
        if sources is None:
            return Corpus(store, plan.rate, [])
        return load_corpus(announced(sources, kind), store, plan.rate, kind, limits)

    with tempfile.TemporaryFile() as store:
        material = Material(
            load(speech, "speech"), load(noise, "noise"), None if rooms is None else load(rooms, "rooms")
        )
        return train_on_material(plan, material, start, checkpoint, device=device, report=report)


def train_on_material(
    plan: TrainingPlan,
    material: Material,
    start: Model | None = None,
    checkpoint: Path | None = None,
    *,
    held_out: Material | None = None,
    device: Device = "auto",
    report: Report = ignore,
) -> Model:
    """Without `held_out`, a part of `material` is set aside for validation."""
    speech, noise = material.speech, material.noise
    if held_out is None:
        training, held_out = (
            Material(*pair, material.rooms) for pair in zip(speech.split(), noise.split(), strict=True)
        )
        material = training if held_out else material
    size = (start and start.header.stft_size) or frame_size(plan.settings.frame_ms / 1000, plan.rate)
    run = TrainingRun(material, held_out, size, plan.seed, plan.minutes, start, checkpoint, device, report)
    header = ModelHeader(
        method=plan.method.name,
        settings=plan.settings.model_dump(mode="json"),
        sample_rate=plan.rate,
        stft_size=size,
        band_hz=start.header.band_hz if start else _band_hz(plan, speech),
        seed=plan.seed,
        data_digest=hashlib.sha256((speech.digest + noise.digest).encode()).hexdigest(),
        notes=speech.notes
        + noise.notes
        + (material.rooms.notes if material.rooms else [])
        + ([] if held_out else ["not validated: there was too little audio to hold any out"]),
    )
    model = _learning(plan.method)(run, Model(header))
    return Model(model.header.model_copy(update={"validation": validate(model, run)}), model.tensors)
