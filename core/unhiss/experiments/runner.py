"""Carrying a recipe out. Finished models and scores are kept under a digest of all that they depend on."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from os import PathLike
from pathlib import Path
from typing import IO, Protocol

from unhiss.base.arrays import Floats
from unhiss.base.atomic import atomic_path
from unhiss.base.errors import UsageError
from unhiss.base.progress import ignore
from unhiss.base.settings import DEFAULT_LIMITS, Device, Limits
from unhiss.batch.sources import Source, walk
from unhiss.experiments import plots, splits, tables
from unhiss.experiments.recipe import UNPROCESSED, Recipe, System, read_recipe
from unhiss.experiments.tables import Results, Row
from unhiss.methods.catalogue import bundled_headers, load_model
from unhiss.methods.model import Model, check_tensors, read_model
from unhiss.metrics.scoring import evaluate_arrays
from unhiss.models.file import SUFFIX
from unhiss.pipeline.arrays import enhance_array
from unhiss.training.corpus import Corpus, load_corpus
from unhiss.training.plan import TrainingPlan, plan_training
from unhiss.training.run import Material, Report, TrainingProgress
from unhiss.training.trainer import train_on_material

STATE_FOLDER = "state"


class Corpora(Protocol):
    """Where a recipe's names lead: to a data folder, or to an owner's corpora and models."""

    def names(self, corpus: str) -> Sequence[str]: ...

    def sources(self, corpus: str, wanted: Callable[[str], bool]) -> Iterable[Source]: ...

    def model(self, name: str) -> Model: ...


@dataclass(frozen=True)
class FolderCorpora:
    root: Path

    def names(self, corpus: str) -> list[str]:
        return [source.name for source in self.sources(corpus, lambda _: True)]

    def sources(self, corpus: str, wanted: Callable[[str], bool]) -> list[Source]:
        if not (self.root / corpus).exists():
            raise UsageError(f"{self.root / corpus}: no such file or folder")
        return [source for source in walk(self.root / corpus) if wanted(source.name)]

    def model(self, name: str) -> Model:
        return load_model(name if name in bundled_headers() else self.root / name)


def experiment(
    recipe: Recipe | str | PathLike[str],
    data: str | PathLike[str],
    output: str | PathLike[str],
    *,
    device: Device = "auto",
    report: Report = ignore,
) -> Results:
    """Write scores, tables and plots to the folder `output`. Run again, it does only what is missing or changed."""
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(Path(recipe))
    return run_recipe(recipe, FolderCorpora(Path(data)), Path(output), device=device, report=report)


def run_recipe(
    recipe: Recipe, corpora: Corpora, output: Path, *, device: Device, report: Report, limits: Limits = DEFAULT_LIMITS
) -> Results:
    with tempfile.TemporaryFile() as store:
        run = _Run(recipe, corpora, store, output / STATE_FOLDER, device, report, limits)
        results = tables.summarise(recipe, rows := run.score_all())
        tables.write_all(output, results, rows)
        plots.plot_scores(output, results)
        for number, noise in enumerate(recipe.noises, 1):
            title, signals = run.example(noise)
            plots.plot_spectrograms(output / f"spectrograms-{number}.png", title, signals, recipe.sample_rate)
    return results


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:24]


def _identity(model: Model) -> str:
    weights = hashlib.sha256(b"".join(tensor.tobytes() for _, tensor in sorted(model.tensors.items())))
    return _digest(model.header.settings, weights.hexdigest())


class _Run:
    def __init__(
        self,
        recipe: Recipe,
        corpora: Corpora,
        store: IO[bytes],
        state: Path,
        device: Device,
        report: Report,
        limits: Limits,
    ) -> None:
        self._recipe, self._state, self._device, self._report = recipe, state, device, report
        self._given = {system.name: corpora.model(system.model) for system in recipe.systems if system.model}
        self._fraction = 0.0
        for system in recipe.systems:
            self._plan(system) if system.method else self._model(system, "")

        def load(name: str, kind: str, wanted: Callable[[str], bool]) -> Corpus:
            def announced() -> Iterable[Source]:
                for source in corpora.sources(name, wanted):
                    report(TrainingProgress(f"reading the {kind}", 0))
                    yield source

            return load_corpus(announced(), store, recipe.sample_rate, kind, limits)

        self._noises = {
            name: splits.split_noise(load(place, name, lambda _: True), name, recipe.noise_training_seconds)
            for name, place in recipe.noises.items()
        }
        speakers = splits.choose_speakers(corpora.names(recipe.speech.corpus), recipe.speech, recipe.seed)
        speech = load(recipe.speech.corpus, "speech", lambda name: splits.speaker_of(name) in speakers)
        self._speech = splits.split_speech(speech, speakers, recipe.speech)
        self._clips = splits.choose_clips(getattr(self._speech, recipe.score_on), recipe.speech)

    def _plan(self, system: System) -> TrainingPlan:
        start = self._given.get(system.name)
        return plan_training(
            system.method or "",
            system.settings,
            sample_rate=None if start else self._recipe.sample_rate,
            seed=self._recipe.seed,
            minutes=system.minutes,
            start=start.header if start else None,
        )

    def _model(self, system: System, noise: str) -> Model:
        start = self._given.get(system.name)
        if not system.method:
            assert start
            model = start.with_settings(**system.settings)
            check_tensors(model)
            return model
        plan, recipe = self._plan(system), self._recipe
        if plan.rate != recipe.sample_rate:
            raise UsageError(
                f"{system.name} starts from a model of {plan.rate} Hz; the recipe's sample_rate must match"
            )
        noises = list(self._noises.values()) if system.training == "all noises" else [self._noises[noise]]

        def material(part: str) -> Material:
            joined = noises[0].training.subset(chain(*(getattr(each, part).recordings for each in noises)))
            return Material(getattr(self._speech, part), joined)

        training, held_out = material("training"), material("validation")
        data = [corpus.digest for each in (training, held_out) for corpus in (each.speech, each.noise)]
        key = _digest(
            plan.method.name, plan.settings.model_dump(), plan.seed, plan.minutes, data, start and _identity(start)
        )
        path, checkpoint = self._state / f"{key}{SUFFIX}", self._state / f"{key}.checkpoint"
        if not path.exists():

            def report(progress: TrainingProgress) -> None:
                self._report(replace(progress, stage=f"training {system.name}", fraction=self._fraction, step=None))

            train_on_material(
                plan, training, start, checkpoint, held_out=held_out, device=self._device, report=report
            ).save(path)
            checkpoint.unlink(missing_ok=True)
            self._report(TrainingProgress(f"trained {system.name}", self._fraction, checkpointed=True))
        return read_model(path)

    def _mixtures(self, noise: str, snr_db: float) -> Iterable[tuple[splits.Clip, Floats, Floats]]:
        part = self._recipe.score_on
        return splits.mixtures(
            self._recipe, getattr(self._speech, part), self._clips, getattr(self._noises[noise], part), snr_db
        )

    def _enhanced(self, noisy: Floats, model: Model | None) -> Floats:
        return enhance_array(noisy, self._recipe.sample_rate, model=model, device=self._device) if model else noisy

    def score_all(self) -> list[Row]:
        recipe, rows = self._recipe, list[Row]()
        cells = list(product([None, *recipe.systems], recipe.noises))
        for done, (system, noise) in enumerate(cells):
            self._fraction = done / len(cells)
            name, model = (system.name, self._model(system, noise)) if system else (UNPROCESSED, None)
            for snr_db in recipe.snrs:
                scores = self._score(name, model, noise, snr_db)
                rows += [
                    Row(name, noise, snr_db, clip.name, each) for clip, each in zip(self._clips, scores, strict=True)
                ]
        return rows

    def _score(self, name: str, model: Model | None, noise: str, snr_db: float) -> list[dict[str, float]]:
        recipe = self._recipe
        clips = [(clip.name, clip.length) for clip in self._clips]
        data = [getattr(parts, recipe.score_on).digest for parts in (self._speech, self._noises[noise])]
        key = _digest(model and _identity(model), data, clips, snr_db, recipe.seed, recipe.level_db, recipe.metrics)
        path = self._state / f"{key}.json"
        if not path.exists():
            scores = []
            for _, clean, noisy in self._mixtures(noise, snr_db):
                self._report(TrainingProgress(f"scoring {name}", self._fraction))
                estimate = self._enhanced(noisy, model)
                scored = evaluate_arrays(
                    clean, estimate, noisy, rate=recipe.sample_rate, metrics=recipe.metrics, score_input=False
                )
                scores.append(scored.output.values())
            with atomic_path(path) as scratch:
                scratch.write_text(json.dumps(scores))
        stored: list[dict[str, float]] = json.loads(path.read_text())
        return stored

    def example(self, noise: str) -> tuple[str, dict[str, Floats]]:
        snr_db = sorted(self._recipe.snrs)[len(self._recipe.snrs) // 2]
        _, clean, noisy = next(iter(self._mixtures(noise, snr_db)))
        outputs = {system.name: self._enhanced(noisy, self._model(system, noise)) for system in self._recipe.systems}
        return f"{noise} at {snr_db:g} dB", {"clean speech": clean, UNPROCESSED: noisy} | outputs
