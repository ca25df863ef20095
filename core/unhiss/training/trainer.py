"""Training any method: read the corpora, hold some out, learn, and score."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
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
from unhiss.training.corpus import Corpus, CorpusReader
from unhiss.training.listening import silero, surveyed
from unhiss.training.pairs import paired_material, split_pairs
from unhiss.training.plan import NEEDS_TORCH, TrainingPlan, can_train_networks, plan_training, start_name
from unhiss.training.remixing import Remixer, bundled_voices
from unhiss.training.run import Material, Report, TrainingProgress, TrainingRun, cleaning_device
from unhiss.training.screening import doubts_about_speech, without_speech
from unhiss.training.validation import validate

_RESAMPLED_SHARE = 0.95


def check_can_train(method: Method) -> None:
    if method.neural and not can_train_networks():
        raise UsageError(NEEDS_TORCH)


def _learning(method: Method) -> Callable[[TrainingRun, Model], Model]:
    """The function that gives weights to a model that has only its header.

    Modules here mirror those of `methods`. A plug-in has it in its one module.
    """
    check_can_train(method)
    module = re.sub(r"^unhiss\.methods\.", "unhiss.training.", method.module)
    learn: Callable[[TrainingRun, Model], Model] = import_module(module).train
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
    noise: Paths = (),
    recordings: Paths = (),
    clean: Paths = (),
    noisy: Paths = (),
    rooms: Paths = (),
    settings: Mapping[str, object] | None = None,
    sample_rate: int | None = None,
    seed: int = 0,
    minutes: float | None = None,
    start_from: ModelLike = None,
    noise_as_is: bool = False,
    checkpoint: str | PathLike[str] | None = None,
    device: Device = "auto",
    report: Report = ignore,
) -> Model:
    """Learn a model from files, folders or archives. Save it with `Model.save`.

    Give noisy `recordings` alone, or clean `speech` and `noise`, or pairs of `clean` and `noisy` files.
    `rooms` are measured impulse responses, for the scenes of a neural method.
    A neural method writes its state to `checkpoint` as it goes, and carries on from there if the file exists.
    """
    named = {"speech": speech, "noise": noise, "recordings": recordings, "clean": clean, "noisy": noisy, "rooms": rooms}
    given = {kind: paths for kind, paths in named.items() if paths}
    start = None if (name := start_name(start_from, given)) is None else load_model(name)
    plan = plan_training(
        method,
        settings or {},
        sample_rate=sample_rate,
        seed=seed,
        minutes=minutes,
        start=start.header if start else None,
        corpora=given,
        noise_as_is=noise_as_is,
    )
    check_can_train(plan.method)
    with ExitStack() as stack:
        sources = {kind: stack.enter_context(gather(paths)) for kind, paths in given.items()}
        path = Path(checkpoint) if checkpoint else None
        return train_on_sources(plan, sources, start, path, device=device, report=report)


def train_on_sources(
    plan: TrainingPlan,
    sources: Mapping[str, Iterable[Source]],
    start: Model | None = None,
    checkpoint: Path | None = None,
    *,
    device: Device = "auto",
    report: Report = ignore,
    limits: Limits = DEFAULT_LIMITS,
) -> Model:
    """`sources` are by the kinds that the plan was made for. Each is read once, before the next is asked for."""

    def announced(kind: str) -> Iterator[Source]:
        for number, source in enumerate(sources[kind], 1):
            report(TrainingProgress(f"reading {kind} file {number}", 0))
            yield source

    def tick() -> None:
        report(TrainingProgress("listening to the audio", 0))

    with tempfile.TemporaryFile() as store, tempfile.TemporaryFile() as passing:
        readers = {
            kind: CorpusReader(announced(kind), passing if kind == "noisy" else store, plan.rate, kind, limits)
            for kind in sources
        }
        nothing, notes = Corpus(store, plan.rate, []), list[str]()
        detector = silero if plan.method.neural else surveyed
        noise = screened = readers.pop("noise").finish() if "noise" in readers else nothing
        if not plan.noise_as_is:  # Before hours of speech are read.
            screened, notes = without_speech(noise, detector, tick)
        corpora = {kind: reader.finish() for kind, reader in readers.items()}
        speech = corpora.get("speech") or corpora.get("clean") or nothing
        if warnings := notes + doubts_about_speech(speech, detector, tick):
            report(TrainingProgress("listening to the audio", 0, warnings=warnings))

        job = _Job(plan, start, checkpoint, device, report)
        if "recordings" in corpora:
            model = job.remix(corpora["recordings"], speech)
        elif "noisy" in corpora:
            material = replace(paired_material(speech, corpora["noisy"], tick), rooms=corpora.get("rooms"))
            passing.truncate(0)
            model = job.learn(material, *split_pairs(material))
        else:
            sides = zip(speech.split(), screened.split(), strict=True)
            whole = Material(speech, noise, corpora.get("rooms"))
            training, held_out = (Material(*side, whole.rooms) for side in sides)
            model = job.learn(whole, training if held_out else replace(whole, noise=screened), held_out)
    return _with(model, notes=warnings + model.header.notes)


def train_on_material(
    plan: TrainingPlan,
    material: Material,
    held_out: Material,
    start: Model | None = None,
    checkpoint: Path | None = None,
    *,
    device: Device = "auto",
    report: Report = ignore,
) -> Model:
    return _Job(plan, start, checkpoint, device, report).learn(material, material, held_out)


def _with(model: Model, **about: object) -> Model:
    return Model(model.header.model_copy(update=about), model.tensors)


@dataclass(frozen=True)
class _Job:
    plan: TrainingPlan
    start: Model | None
    checkpoint: Path | None
    device: Device
    report: Report

    def _prepare(self, whole: Material, training: Material, held_out: Material) -> tuple[TrainingRun, Model]:
        plan, start, speech, noise = self.plan, self.start, whole.speech, whole.noise
        size = (start and start.header.stft_size) or frame_size(plan.settings.frame_ms / 1000, plan.rate)
        header = ModelHeader(
            method=plan.method.name,
            settings=plan.settings.model_dump(mode="json"),
            sample_rate=plan.rate,
            stft_size=size,
            band_hz=start.header.band_hz if start else _band_hz(plan, speech),
            seed=plan.seed,
            data_digest=hashlib.sha256((speech.digest + noise.digest).encode()).hexdigest(),
            notes=speech.notes + noise.notes + (whole.rooms.notes if whole.rooms else []),
        )
        run = TrainingRun(
            training, held_out, size, plan.seed, plan.minutes, start, self.checkpoint, self.device, self.report
        )
        return run, Model(header)

    def learn(self, whole: Material, training: Material, held_out: Material) -> Model:
        """`whole` is the material as it was given."""
        run, blank = self._prepare(whole, training, held_out)
        if not held_out:
            blank = _with(
                blank, notes=[*blank.header.notes, "not validated: there was too little audio to hold any out"]
            )
        model = _learning(self.plan.method)(run, blank)
        return _with(model, validation=validate(model, run, held_out))

    def remix(self, recordings: Corpus, speech: Corpus) -> Model:
        """The held-out audio plays no part until the verdict: the weights kept are the last."""
        assert self.start
        last = TrainingProgress("listening to the recordings", 0)

        def report(progress: TrainingProgress) -> None:
            nonlocal last
            self.report(progress)
            last = TrainingProgress("listening to the recordings", progress.fraction)

        speech = speech if speech.recordings else bundled_voices(recordings)
        remixer = Remixer(recordings, speech, self.start, cleaning_device(self.device), lambda: self.report(last))
        nothing = Material(speech.subset([]), recordings.subset([]))
        run, blank = self._prepare(Material(speech, recordings), remixer.material(self.start, 0), nothing)
        model = _learning(self.plan.method)(replace(run, renew=remixer.material, report=report), blank)
        validation = validate(model, run, remixer.held_out, remixer.snr_db, remixer.harm(model))
        unjudged = ["not validated: too few pauses, or too little speech, could be held out to tell if it is better"]
        return _with(
            model, validation=validation, notes=blank.header.notes + remixer.notes() + unjudged * (not validation)
        )
