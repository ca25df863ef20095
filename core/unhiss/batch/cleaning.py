"""Enhancing many files: passing over those that are done, and spreading the rest over the cores."""

import errno
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, tee
from typing import Self

from unhiss.audio.blocks import map_on_threads
from unhiss.base.errors import InputError, UsageError
from unhiss.base.progress import Progress, ignore
from unhiss.base.settings import Device
from unhiss.batch.delivery import AlreadyDoneError, Courier, Delivered, OutputError, Wanted, recipe_of
from unhiss.batch.outputs import Role
from unhiss.batch.places import opened, storage_of
from unhiss.batch.planning import Task
from unhiss.batch.processes import CRASHED, map_in_processes
from unhiss.batch.sources import Source, explained, is_clutter
from unhiss.batch.storage import Facts
from unhiss.methods import devices
from unhiss.methods.catalogue import SPEECH_DICTIONARY, ModelLike, load_model
from unhiss.methods.model import Model
from unhiss.methods.table import find_method
from unhiss.pipeline.files import EnhanceResult, enhance_file
from unhiss.pipeline.model_names import model_digest
from unhiss.pipeline.options import EnhanceOptions

IS_A_RESULT = "it is a result, or is named as one"
_FILES_WORTH_A_PROCESS = 8
_LOOKED_UP_AT_ONCE = 1000
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass(frozen=True)
class Outcome:
    source: Source
    outputs: dict[Role, str] = field(default_factory=dict)
    report: Facts | None = None
    error: str | None = None
    skipped: bool = False
    is_result: bool = False
    """It was skipped as one that lies beside the inputs."""
    unchanged: bool = False
    """An earlier run made its outputs."""
    input_is_fine: bool = False
    """The error is about the output, and names it."""

    @property
    def status(self) -> str:
        return "unchanged" if self.unchanged else "cleaned" if self.outputs else "skipped" if self.skipped else "failed"

    @classmethod
    def of_earlier(cls, source: Source, earlier: Delivered, *, with_report: bool = True) -> Self:
        return cls(source, earlier.addresses, earlier.report() if with_report else None, unchanged=True)

    @classmethod
    def of_error(cls, task: Task, error: Exception) -> Self:
        source = task.source
        match error:
            case AlreadyDoneError():
                return cls.of_earlier(source, error.earlier)
            case OSError(strerror=str(cause)) if _is_of_writing(error, source):
                output = error.filename or task.outputs[0].address
                return cls(source, error=f"cannot write {output}: {cause}", input_is_fine=True)
        skipped = isinstance(error, InputError) and source.is_stray(error)
        return cls(
            source, error=explained(error, source), skipped=skipped, input_is_fine=isinstance(error, OutputError)
        )


def _is_of_writing(error: OSError, source: Source) -> bool:
    return str(error.filename) != str(source.path) if error.filename else error.errno in _WRITE_ERRORS


def facts_of(result: EnhanceResult) -> Facts:
    return result.model_dump(mode="json", exclude={"output", "noise_output"})


def recipe_for(model: Model | None, options: EnhanceOptions) -> str:
    return recipe_of(options, model_digest(load_model(model or (SPEECH_DICTIONARY if options.noise_from else None))))


def run_what_is_left(
    tasks: Iterable[Task],
    options: EnhanceOptions,
    courier: Courier,
    work: Callable[[Iterator[Task]], Generator[Outcome]],
    *,
    with_reports: bool,
) -> Iterator[Outcome]:
    """An outcome for each task, in order. `work` gets only those that need any."""
    ours, theirs = tee(_settled(iter(tasks), options, courier, with_reports))
    with closing(work(task for task, outcome in theirs if not outcome)) as outcomes:
        for _, outcome in ours:
            yield outcome or next(outcomes)


def _settled(
    tasks: Iterator[Task], options: EnhanceOptions, courier: Courier, with_reports: bool
) -> Iterator[tuple[Task, Outcome | None]]:
    folders: set[str] = set()
    while batch := list(islice(tasks, _LOOKED_UP_AT_ONCE)):
        wanted = [Wanted(task.source.origin, task.source.stamp, task.outputs) for task in batch]
        for folder in {os.path.dirname(each.address) for task in batch for each in task.outputs} - folders:
            folders.add(folder)
            storage_of(folder).tidy(folder)
        for task, earlier in zip(batch, courier.finished(wanted, options.format), strict=True):
            source = task.source
            if earlier and not source.problem:
                yield task, Outcome.of_earlier(source, earlier, with_report=with_reports)
            elif not source.named_directly and is_clutter(source.name, headerless=options.raw is not None):
                yield task, Outcome(source, error="not a recording", skipped=True)
            elif source.problem:
                yield task, Outcome(source, error=source.problem)
            else:
                yield task, None if task.outputs else Outcome(source, error=IS_A_RESULT, skipped=True, is_result=True)


@dataclass(frozen=True)
class Batch:
    model: ModelLike
    options: EnhanceOptions
    overwrite: bool
    device: Device
    keeps_records: bool = True

    @cached_property
    def _model(self) -> Model | None:
        """No model stays None, as its meaning depends on the options."""
        return load_model(self.model) if self.model else None

    @cached_property
    def courier(self) -> Courier:
        model = self._model  # If it is no model, that is the end of the batch.
        return Courier(recipe_for(model, self.options) if self.keeps_records else None, self.overwrite)

    def run_one(self, task: Task, threads: int = 1, progress: Progress = ignore) -> Outcome:
        try:
            with opened(task.source) as source, self.courier.delivering(source, task.outputs) as delivery:
                result = enhance_file(
                    source.path,
                    delivery.names,
                    self._model,
                    self.options,
                    overwrite=True,
                    device=self.device,
                    threads=threads,
                    progress=progress,
                )
                report = facts_of(result)
                return Outcome(task.source, delivery.complete(report).addresses, report)
        except UsageError:
            raise  # The call is wrong, for every file alike.
        except Exception as error:  # Whatever one file provokes, the others go on.
            return Outcome.of_error(task, error)

    def run(
        self, tasks: Iterable[Task], jobs: int, progress: Callable[[Task], Progress], *, with_reports: bool = False
    ) -> Iterator[Outcome]:
        """Many files get a process each, and a few get threads within each file. Outcomes come in order."""

        def work(left: Iterator[Task]) -> Generator[Outcome]:
            first = list(islice(left, jobs * _FILES_WORTH_A_PROCESS))
            left = chain(first, left)
            if jobs == 1 or len(first) < jobs * _FILES_WORTH_A_PROCESS:
                yield from (self.run_one(task, jobs, progress(task)) for task in left)
            elif self._uses_gpu():  # Threads share one CUDA context, where each process would need room for its own.
                yield from map_on_threads(self.run_one, left, jobs)
            else:
                yield from map_in_processes(self.run_one, left, jobs, _crashed)

        return run_what_is_left(tasks, self.options, self.courier, work, with_reports=with_reports)

    def _uses_gpu(self) -> bool:
        if self.device == "cpu" or self.options.noise_from:  # That takes an NMF model.
            return False
        return find_method(load_model(self._model).header.method).neural and not devices.gpu_problem()


def _crashed(task: Task) -> Outcome:
    for folder in (os.path.dirname(output.address) for output in task.outputs):
        storage_of(folder).tidy(folder)
    return Outcome(task.source, error=CRASHED)
