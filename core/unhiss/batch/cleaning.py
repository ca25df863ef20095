"""Enhancing many files: where each result goes, and spreading them over the cores."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from unhiss.audio.blocks import map_on_threads
from unhiss.base.errors import InputError, UnhissError, UsageError
from unhiss.base.progress import Progress, ignore
from unhiss.base.scratch import clear_abandoned
from unhiss.base.settings import Device
from unhiss.batch.names import longer_stems
from unhiss.batch.processes import CRASHED, map_in_processes
from unhiss.batch.sources import Source, is_clutter
from unhiss.methods import devices
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.methods.model import Model
from unhiss.methods.table import find_method
from unhiss.pipeline.files import EnhanceResult, OutputName, enhance_file
from unhiss.pipeline.options import EnhanceOptions

_FILES_WORTH_A_PROCESS = 8
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass(frozen=True)
class Task:
    source: Source
    outputs: list[OutputName]


@dataclass(frozen=True)
class Outcome:
    source: Source
    result: EnhanceResult | None = None
    error: str | None = None
    skipped: bool = False
    input_is_fine: bool = False
    """The error is about the output, and names it."""

    @classmethod
    def if_clutter(cls, source: Source, options: EnhanceOptions) -> Self | None:
        clutter = not source.named_directly and is_clutter(source.name, headerless=options.raw is not None)
        return cls(source, error="not a recording", skipped=True) if clutter else None

    @classmethod
    def of_error(cls, task: Task, error: Exception) -> Self:
        source = task.source
        match error:
            case InputError():
                return cls(source, error=str(error), skipped=source.is_stray(error))
            case UnhissError():
                return cls(source, error=str(error))
            case MemoryError():
                return cls(source, error="out of memory; clean fewer files at once")
            case OSError(strerror=str(cause)) if str(error.filename) == str(source.path):
                return cls(source, error=f"cannot be read: {cause}")
            case OSError(strerror=str(cause)) if error.filename or error.errno in _WRITE_ERRORS:
                output = error.filename or task.outputs[0].path
                return cls(source, error=f"cannot write {output}: {cause}", input_is_fine=True)
            case OSError(strerror=str(cause)):
                return cls(source, error=cause)
        return cls(source, error=f"unexpected {error!r}; this is a fault in unhiss, so please report it")


@dataclass(frozen=True)
class Batch:
    model: ModelLike
    options: EnhanceOptions
    overwrite: bool
    device: Device

    @cached_property
    def _model(self) -> Model | None:
        """Read once in each process. No model stays None, as its meaning depends on the options."""
        return load_model(self.model) if self.model else None

    def run_one(self, task: Task, threads: int = 1, progress: Progress = ignore) -> Outcome:
        source = task.source
        if skipped := Outcome.if_clutter(source, self.options):
            return skipped
        model = self._model  # If it is no model, that is the end of the batch.
        try:
            source.check_readable()
            result = enhance_file(
                source.path,
                task.outputs,
                model,
                self.options,
                self.overwrite,
                device=self.device,
                threads=threads,
                progress=progress,
            )
        except UsageError:
            raise  # The call is wrong, for every file alike.
        except Exception as error:  # Whatever one file provokes, the others go on.
            return Outcome.of_error(task, error)
        return Outcome(source, result)

    def run(self, tasks: Sequence[Task], jobs: int, progress: Callable[[Task], Progress]) -> Iterator[Outcome]:
        """Many files get a process each, and a few get threads within each file. Outcomes come in order."""
        if jobs == 1 or len(tasks) < jobs * _FILES_WORTH_A_PROCESS:
            yield from (self.run_one(task, jobs, progress(task)) for task in tasks)
        elif self._uses_gpu():  # Threads share one CUDA context, where each process would take up room with its own.
            yield from map_on_threads(self.run_one, tasks, jobs)
        else:
            yield from map_in_processes(self.run_one, tasks, jobs, lambda task: Outcome(task.source, error=CRASHED))

    def _uses_gpu(self) -> bool:
        if self.device == "cpu" or self.options.noise_from:  # That takes an NMF model.
            return False
        return find_method(load_model(self._model).header.method).neural and not devices.gpu_problem()


def clear_leftovers(tasks: Sequence[Task]) -> None:
    """Remove the half-written files that killed processes left where these results go."""
    for folder in {output.path.parent for task in tasks for output in task.outputs}:
        clear_abandoned(folder)


def plan_folder(sources: Sequence[Source], folders: Sequence[Path]) -> list[Task]:
    """Give each source its place under each of the folders. Refuses a plan in which any file could be lost."""
    homes = [Path(os.path.realpath(folder)) for folder in folders]
    if len(set(homes)) < len(homes):
        raise UsageError("the results and the removed noise need different folders")
    claimed: dict[str, Source] = {}
    for source in sources:
        if not is_clutter(source.name) and claimed.setdefault(source.name, source) is not source:
            raise UsageError(
                f"{claimed[source.name].path} and {source.path} would both be written as {source.name}; "
                "name the folder that holds both"
            )
    stems = longer_stems(source.name for source in sources)
    inputs = {Path(os.path.realpath(source.path)).with_suffix("") for source in sources if not source.problem}
    for source in sources:
        for output in (OutputName(home / source.name, stems.get(source.name)) for home in homes):
            if not inputs.isdisjoint([output.path.with_suffix(""), output.path.with_name(output.stem)]):
                raise UsageError(f"the output for {source.name} could replace an input; choose another folder")
    return [
        Task(source, [OutputName(folder / source.name, stems.get(source.name)) for folder in folders])
        for source in sources
    ]
