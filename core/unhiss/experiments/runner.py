"""Carrying a recipe out. Finished models and scores are kept under a digest of all that they depend on."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, product
from os import PathLike
from pathlib import Path
from typing import IO

from unhiss.base.arrays import Floats
from unhiss.base.errors import UsageError, naming
from unhiss.base.progress import ignore
from unhiss.base.settings import DEFAULT_LIMITS, Device, Limits
from unhiss.batch.sources import Source
from unhiss.experiments import plots, splits, tables
from unhiss.experiments.corpora import Corpora, FolderCorpora
from unhiss.experiments.outside import Outputs, is_mixture, mixture_name, write_clip
from unhiss.experiments.recipe import UNPROCESSED, Recipe, System, read_recipe
from unhiss.experiments.tables import Results, Row
from unhiss.experiments.versions import code_version
from unhiss.methods.model import Model, check_tensors, read_model
from unhiss.methods.table import find_method
from unhiss.metrics.markup import write_texts
from unhiss.metrics.scoring import evaluate_arrays
from unhiss.metrics.table import all_metrics
from unhiss.models.file import SUFFIX
from unhiss.pipeline.arrays import MODEL_ALONE, enhance_array
from unhiss.training.corpus import Corpus, load_corpus
from unhiss.training.plan import TrainingPlan, plan_training
from unhiss.training.run import Material, Report, TrainingProgress, cleaning_device
from unhiss.training.trainer import train_on_material

STATE_FOLDER, MIXTURES_FOLDER = "state", "mixtures"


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


def write_mixtures(
    recipe: Recipe, corpora: Corpora, output: Path, *, report: Report = ignore, limits: Limits = DEFAULT_LIMITS
) -> Path:
    """Write the clips that the recipe scores, noisy and clean, for another program to work on. Returns their folder."""
    with tempfile.TemporaryFile() as store:
        _Run(recipe, corpora, store, output / STATE_FOLDER, "cpu", report, limits).write(output / MIXTURES_FOLDER)
    return output / MIXTURES_FOLDER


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
    return _digest(model.header.method, model.header.settings, weights.hexdigest())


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
        self._outputs: dict[str, Outputs] = {}
        self._corpora, self._limits, self._fraction = corpora, limits, 0.0
        for system in recipe.systems:
            self._plan(system, recipe.seed) if system.method else self._model_of(system, "", recipe.seed)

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
        speech = load(recipe.speech.corpus, "speech", speakers.__contains__)
        self._speech = splits.split_speech(speech, speakers, recipe.speech)
        self._clips = splits.choose_clips(getattr(self._speech, recipe.score_on), speakers, recipe.speech)

    def _plan(self, system: System, seed: int) -> TrainingPlan:
        start = self._given.get(system.name)
        return plan_training(
            system.method or "",
            system.settings,
            sample_rate=None if start else self._recipe.sample_rate,
            seed=seed,
            minutes=system.minutes,
            start=start.header if start else None,
        )

    def _model(self, system: System, noise: str, seed: int) -> Model:
        start = self._given.get(system.name)
        if not system.method:
            assert start
            model = start.with_settings(**system.settings)
            check_tensors(model)
            return model
        plan, recipe = self._plan(system, seed), self._recipe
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
        asked = plan.method.name, plan.settings.model_dump(), plan.rate, plan.seed, plan.minutes
        key = _digest(code_version(plan.method), asked, data, start and _identity(start))
        path, checkpoint = self._state / f"{key}{SUFFIX}", self._state / f"{key}.checkpoint"
        if not path.exists():

            def report(progress: TrainingProgress) -> None:
                self._report(replace(progress, stage=f"training {system.name}", fraction=self._fraction, step=None))

            train_on_material(plan, training, held_out, start, checkpoint, device=self._device, report=report).save(
                path
            )
            checkpoint.unlink(missing_ok=True)
            self._report(TrainingProgress(f"trained {system.name}", self._fraction, checkpointed=True))
        return read_model(path)

    def _mixtures(self, noise: str, snr_db: float) -> Iterable[tuple[splits.Clip, Floats, Floats]]:
        part = self._recipe.score_on
        return splits.mixtures(
            self._recipe, getattr(self._speech, part), self._clips, getattr(self._noises[noise], part), snr_db
        )

    def write(self, folder: Path) -> None:
        recipe = self._recipe
        for side in ("clean", "noisy"):  # Those of another recipe would be taken for this one's.
            for stale in filter(is_mixture, (folder / side).glob("*.wav")):
                stale.unlink()
        for noise, snr_db in product(recipe.noises, recipe.snrs):
            for name, (_, clean, noisy) in zip(self._names(noise, snr_db), self._mixtures(noise, snr_db), strict=True):
                self._report(TrainingProgress("writing the mixtures", 0))
                for side, samples in (("clean", clean), ("noisy", noisy)):
                    write_clip(folder / side / name, samples, recipe.sample_rate)

    def _condition(self, noise: str, snr_db: float) -> str:
        """A digest of all that its mixtures depend on."""
        recipe, clips = self._recipe, [(clip.name, clip.length) for clip in self._clips]
        data = [getattr(parts, recipe.score_on).digest for parts in (self._speech, self._noises[noise])]
        return _digest(data, clips, recipe.sample_rate, float(snr_db), recipe.seed, float(recipe.level_db))

    def _names(self, noise: str, snr_db: float) -> list[str]:
        condition = self._condition(noise, snr_db)
        return [mixture_name(noise, snr_db, number, _digest(condition, number)) for number in range(len(self._clips))]

    def _read_outputs(self, store: IO[bytes]) -> None:
        recipe = self._recipe
        names = [name for each in product(recipe.noises, recipe.snrs) for name in self._names(*each)]
        for system in recipe.systems:
            if system.outputs:
                with naming(system.name):
                    outputs = Outputs(self._corpora, system.outputs, names, store, recipe.sample_rate, self._limits)
                self._outputs[system.name] = outputs

    def _estimates(
        self, system: System | None, noise: str, snr_db: float, model: Model | None
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Each clip: clean, noisy, and from the system."""
        rate, names, device = self._recipe.sample_rate, self._names(noise, snr_db), cleaning_device(self._device)
        for name, (_, clean, noisy) in zip(names, self._mixtures(noise, snr_db), strict=True):
            if model:
                yield clean, noisy, enhance_array(noisy, rate, model=model, options=MODEL_ALONE, device=device)
            else:
                yield clean, noisy, self._outputs[system.name].read(name, len(noisy)) if system else noisy

    def _model_of(self, system: System | None, noise: str, seed: int) -> Model | None:
        return self._model(system, noise, seed) if system and not system.outputs else None

    def score_all(self) -> list[Row]:
        recipe, rows = self._recipe, list[Row]()
        self._read_outputs(self._speech.test.store)  # Find out before any training if some are missing.
        cells = [
            (system, seed, noise)
            for system in (None, *recipe.systems)
            for seed, noise in product(recipe.seeds(system), recipe.noises)
        ]
        for done, (system, seed, noise) in enumerate(cells):
            self._fraction = done / len(cells)
            name, model = system.name if system else UNPROCESSED, self._model_of(system, noise, seed)
            for snr_db in recipe.snrs:
                scores = zip(self._clips, self._score(system, model, noise, snr_db), strict=True)
                rows += [Row(name, noise, snr_db, clip.name, each, seed) for clip, each in scores]
        return rows

    def _score(self, system: System | None, model: Model | None, noise: str, snr_db: float) -> list[dict[str, float]]:
        recipe, method = self._recipe, find_method(model.header.method) if model else None
        code = code_version(method, map(all_metrics().__getitem__, recipe.metrics))
        key = _digest(code, model and _identity(model), self._condition(noise, snr_db), recipe.metrics)
        path, is_ours = self._state / f"{key}.json", not (system and system.outputs)
        if is_ours and path.exists():
            stored: list[dict[str, float]] = json.loads(path.read_text())
            return stored
        scores = []
        for clean, noisy, estimate in self._estimates(system, noise, snr_db, model):
            self._report(TrainingProgress(f"scoring {system.name if system else UNPROCESSED}", self._fraction))
            scored = evaluate_arrays(
                clean, estimate, noisy, rate=recipe.sample_rate, metrics=recipe.metrics, score_input=False
            )
            scores.append(scored.output.values())
        if is_ours:  # Another program's outputs can change at any time.
            write_texts(self._state, {path.name: json.dumps(scores)})
        return scores

    def example(self, noise: str) -> tuple[str, dict[str, Floats]]:
        snr_db, seed = sorted(self._recipe.snrs)[len(self._recipe.snrs) // 2], self._recipe.seed
        _, clean, noisy = next(iter(self._mixtures(noise, snr_db)))
        outputs = {
            system.name: next(self._estimates(system, noise, snr_db, self._model_of(system, noise, seed)))[2]
            for system in self._recipe.systems
        }
        return f"{noise} at {snr_db:g} dB", {"clean speech": clean, UNPROCESSED: noisy} | outputs
