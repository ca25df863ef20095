"""Training any method: read the corpora, hold some out, learn, and score."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path

from unhiss.methods.interface import Device
from unhiss.models.catalogue import ModelLike, load_model
from unhiss.models.file import Model, ModelHeader
from unhiss.progress import ignore
from unhiss.settings import DEFAULT_LIMITS, Limits
from unhiss.sources import Source
from unhiss.stft import frame_size
from unhiss.training.corpus import Corpus, load_corpus
from unhiss.training.plan import TrainingPlan, plan_training
from unhiss.training.run import Material, Report, TrainingProgress, TrainingRun
from unhiss.training.validation import validate
from unhiss.unpacking import Paths, gather


def train(
    method: str,
    *,
    speech: Paths = (),
    noise: Paths,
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
    with gather(speech) as speech_sources, gather(noise) as noise_sources:
        path = Path(checkpoint) if checkpoint else None
        spoken = speech_sources if speech else None
        return train_on_sources(plan, spoken, noise_sources, start, path, device=device, report=report)


def train_on_sources(
    plan: TrainingPlan,
    speech: Iterable[Source] | None,
    noise: Iterable[Source],
    start: Model | None = None,
    checkpoint: Path | None = None,
    *,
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
        material = Material(load(speech, "speech"), load(noise, "noise"))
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
        training, held_out = map(Material, speech.split(), noise.split())
        material = training if held_out else material
    size = (start and start.header.stft_size) or frame_size(plan.settings.frame_ms / 1000, plan.rate)
    run = TrainingRun(material, held_out, size, plan.seed, plan.minutes, start, checkpoint, device, report)
    header = ModelHeader(
        method=plan.method.name,
        settings=plan.settings.model_dump(mode="json"),
        sample_rate=plan.rate,
        stft_size=size,
        seed=plan.seed,
        data_digest=hashlib.sha256((speech.digest + noise.digest).encode()).hexdigest(),
        notes=speech.notes
        + noise.notes
        + ([] if held_out else ["not validated: there was too little audio to hold any out"]),
    )
    model = plan.method.maths.train(run, Model(header))
    return Model(model.header.model_copy(update={"validation": validate(model, run)}), model.tensors)
