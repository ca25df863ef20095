"""Running a recipe on an owner's corpora and models."""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlalchemy.orm import Session

from unhiss.batch.sources import Source
from unhiss.methods.model import Model
from unhiss.training.run import TrainingProgress
from unhiss_store.job_types.experiment import ExperimentRequest
from unhiss_store.leases import Outcome
from unhiss_store.tables import Item, Job, Status
from unhiss_worker.checkpoints import drop_checkpoint, restore_checkpoint, store_checkpoint
from unhiss_worker.context import Context


@dataclass(frozen=True)
class _StoredData:
    context: Context

    def names(self, corpus: str) -> list[str]:
        return [entry.name for entry in self.context.entries(corpus)]

    def sources(self, corpus: str, wanted: Callable[[str], bool]) -> Iterator[Source]:
        return self.context.sources(corpus, wanted)

    def model(self, name: str) -> Model:
        return self.context.model(name)


def run_experiment(context: Context, item: Item, request: ExperimentRequest) -> Outcome:
    from unhiss.experiments.runner import STATE_FOLDER, run_recipe, write_mixtures  # matplotlib is slow to load.

    output, checkpoint = context.scratch / "experiment", restore_checkpoint(context)
    if checkpoint.exists():
        with tarfile.open(checkpoint) as state:
            state.extractall(output, filter="data")

    def report(progress: TrainingProgress) -> None:
        if progress.checkpointed:
            with tarfile.open(checkpoint, "w") as state:
                state.add(output / STATE_FOLDER, STATE_FOLDER)
            store_checkpoint(context, checkpoint)
        context.progress(progress.fraction, {"stage": progress.stage})

    limits, data = context.store.settings, _StoredData(context)
    if request.mixtures:
        folder = write_mixtures(request, data, output, report=report, limits=limits)
        shutil.make_archive(str(folder), "zip", folder)
        result: dict[str, object] = {"caption": "The mixtures to score, and their speech.", "tables": {}}
    else:
        results = run_recipe(request, data, output, device=context.device, report=report, limits=limits)
        result = {"caption": results.caption, "tables": {metric: results.table(metric) for metric in results.metrics}}
    files = [context.keep(path, path.name) for path in sorted(output.iterdir()) if path.is_file()]

    def record(_: Session, job: Job) -> None:
        job.result = result | {"files": {file.name: file.id for file in files}}
        job.detail = None
        drop_checkpoint(context, job)

    return Outcome(item, Status.SUCCEEDED, rows=list(files), record=record)
