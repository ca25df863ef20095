"""Enhancing many files: where each result goes, and spreading them over the cores."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from unhiss.audio.blocks import in_order
from unhiss.base.errors import InputError, UsageError
from unhiss.base.process import exit_quickly, keep_freed_memory, limit_threads
from unhiss.base.progress import Progress, ignore
from unhiss.base.settings import Device
from unhiss.batch.sources import Source, is_clutter, stems_for_conversion
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.pipeline.files import EnhanceResult, OutputName, enhance_file
from unhiss.pipeline.options import EnhanceOptions

_FILES_WORTH_A_PROCESS = 8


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

    @classmethod
    def if_clutter(cls, source: Source, options: EnhanceOptions) -> Self | None:
        clutter = not source.named_directly and is_clutter(source.name, headerless=options.raw is not None)
        return cls(source, error="not a recording", skipped=True) if clutter else None

    @classmethod
    def of_error(cls, source: Source, error: Exception) -> Self:
        if isinstance(error, InputError):
            return cls(source, error=str(error), skipped=source.is_stray(error))
        if isinstance(error, OSError) and error.strerror:
            return cls(source, error=f"{error.strerror} ({error.filename})" if error.filename else error.strerror)
        return cls(source, error=f"unexpected {error!r}; this is a fault in unhiss, so please report it")


@dataclass(frozen=True)
class Batch:
    model: ModelLike
    options: EnhanceOptions
    overwrite: bool
    device: Device

    def loaded(self) -> Self:
        """With a model file read once for all. No model stays None, as its meaning depends on the options."""
        return replace(self, model=self.model and load_model(self.model))

    def run_one(self, task: Task, threads: int = 1, progress: Progress = ignore) -> Outcome:
        source = task.source
        if skipped := Outcome.if_clutter(source, self.options):
            return skipped
        try:
            result = enhance_file(
                source.path,
                task.outputs,
                self.model,
                self.options,
                self.overwrite,
                device=self.device,
                threads=threads,
                progress=progress,
            )
        except UsageError:
            raise  # The call is wrong, for every file alike.
        except Exception as error:  # Whatever one file provokes, the others go on.
            return Outcome.of_error(source, error)
        return Outcome(source, result)

    def run(self, tasks: Sequence[Task], jobs: int, progress: Callable[[Task], Progress]) -> Iterator[Outcome]:
        """Many files get a process each, and a few get threads within each file. Outcomes come in order."""
        if jobs == 1 or len(tasks) < jobs * _FILES_WORTH_A_PROCESS:
            loaded = self.loaded()
            yield from (loaded.run_one(task, jobs, progress(task)) for task in tasks)
            return
        while tasks:
            done = 0
            for done, outcome in enumerate(self._in_processes(tasks, jobs), 1):  # noqa: B007
                yield outcome
            # A process died. Take the files that were under way one by one, so that the culprit fails alone.
            suspects, tasks = tasks[done : done + 2 * jobs], tasks[done + 2 * jobs :]
            for task in suspects:
                crash = Outcome(task.source, error="this file crashed the decoder, or memory ran out")
                yield from list(self._in_processes([task], 1)) or [crash]

    def _in_processes(self, tasks: Sequence[Task], jobs: int) -> Iterator[Outcome]:
        """Stops early if a process dies."""
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(jobs, context, _adopt, (self,)) as pool, suppress(BrokenProcessPool):
            yield from in_order(lambda task: pool.submit(_run_adopted, task), tasks, ahead=2 * jobs - 1)


_adopted: Batch


def _adopt(batch: Batch) -> None:
    global _adopted
    limit_threads(1)
    keep_freed_memory()
    exit_quickly()
    _adopted = batch


def _run_adopted(task: Task) -> Outcome:
    global _adopted
    _adopted = _adopted.loaded()
    return _adopted.run_one(task)


def plan_folder(sources: Sequence[Source], folders: Sequence[Path]) -> list[Task]:
    """Give each source its place under each of the folders. Refuses a plan in which any file could be lost."""
    homes = [folder.resolve() for folder in folders]
    if len(set(homes)) < len(homes):
        raise UsageError("the results and the removed noise need different folders")
    claimed: dict[str, Source] = {}
    for source in sources:
        if not is_clutter(source.name) and claimed.setdefault(source.name, source) is not source:
            raise UsageError(
                f"{claimed[source.name].path} and {source.path} would both be written as {source.name}; "
                "name the folder that holds both"
            )
    stems = stems_for_conversion(source.name for source in sources)
    inputs = {source.path.resolve().with_suffix("") for source in sources}
    for source, stem in zip(sources, stems, strict=True):
        for home in homes:
            if not inputs.isdisjoint([(home / source.name).with_suffix(""), (home / source.name).with_name(stem)]):
                raise UsageError(f"the output for {source.name} could replace an input; choose another folder")
    return [
        Task(source, [OutputName(folder / source.name, stem) for folder in folders])
        for source, stem in zip(sources, stems, strict=True)
    ]
