"""From the arguments of `unhiss enhance` to its tasks."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path, PurePath

from unhiss.audio.blocks import map_on_threads
from unhiss.audio.targets import format_of_output
from unhiss.base.errors import UnhissError, UsageError
from unhiss.batch.cleaning import Outcome
from unhiss.batch.delivery import Courier
from unhiss.batch.manifest import Manifest, Result, read_manifest
from unhiss.batch.outputs import SUFFIX_PATTERN, Layout, Output
from unhiss.batch.places import check_address, real, storage_of
from unhiss.batch.planning import Task, gather_anywhere, plan_bucket, plan_folder, without_earlier_results
from unhiss.batch.sources import Source
from unhiss.batch.storage import Input, is_url, join
from unhiss.pipeline.options import EnhanceOptions
from unhiss_cli.console import remark

_LOOKS_AT_ONCE = 16
Numbered = Iterator[tuple[int | None, Outcome]]


def _unnumbered(outcomes: Iterator[Outcome]) -> Numbered:
    return ((None, outcome) for outcome in outcomes)


@dataclass(frozen=True)
class Plan:
    tasks: Iterable[Task]
    options: EnhanceOptions
    keeps_records: bool = True
    by_row: Callable[[Iterator[Outcome]], Numbered] = _unnumbered
    """From the tasks' outcomes to those that are shown, each with its line in the manifest."""


def _folders(layout: Layout) -> list[str]:
    return [each for each in (layout.folder, layout.noise_folder) if each]


def _check(layout: Layout) -> None:
    if layout.suffix and not re.fullmatch(SUFFIX_PATTERN, layout.suffix):
        raise UsageError("a suffix is up to 64 characters, with no slash")
    for each in _folders(layout):
        check_address(each)


def _check_folders(layout: Layout) -> None:
    for folder in _folders(layout):
        if is_url(folder):
            try:
                storage_of(folder).check_writable(folder)
            except OSError as error:
                raise UnhissError(f"cannot write {folder}: {error.strerror}") from None
        elif Path(folder).is_file():
            raise UsageError(f"{folder} is a file, and these inputs need a folder")


@contextmanager
def plan_inputs(inputs: list[str], layout: Layout, options: EnhanceOptions) -> Iterator[Plan]:
    _check(layout)
    with gather_anywhere(inputs) as batches:
        sources = next(batches, [])
        streams = len(inputs) == 1 and is_url(inputs[0]) and not any(source.named_directly for source in sources)
        if not streams:
            sources += chain.from_iterable(batches)
        if len(sources) == 1 and sources[0].named_directly and _names_a_file(layout):
            yield _plan_one(sources[0], layout, options)
            return
        _check_folders(layout)
        if streams:
            yield Plan(plan_bucket(inputs[0], chain([sources], batches), layout), options)
        else:
            yield Plan(plan_folder(without_earlier_results(sources, inputs, layout), layout), options)


def _names_a_file(layout: Layout) -> bool:
    path = Path(layout.folder)
    return bool(path.suffix) and not (layout.suffix or layout.folder.endswith(("/", os.sep)) or path.is_dir())


def _plan_one(source: Source, layout: Layout, options: EnhanceOptions) -> Plan:
    """Converting one file leaves no hidden file beside it."""
    wanted = format_of_output(PurePath(layout.folder), source.path, options.format)
    outputs = [Output(layout.folder)]
    outputs += [Output(layout.noise_folder, role="noise_output")] if layout.noise_folder else []
    outputs += [outputs[0].for_labels()] if layout.labels else []
    in_bucket = all(is_url(output.address) for output in outputs)
    return Plan([Task(source, outputs)], options.model_copy(update={"format": wanted}), keeps_records=in_bucket)


def plan_manifest(path: Path, column: str | None, layout: Layout, options: EnhanceOptions, overwrite: bool) -> Plan:
    _check(layout)
    manifest = read_manifest(path, column)
    _check_folders(layout)
    threads = _LOOKS_AT_ONCE if any(is_url(row.address) for row in manifest.rows) else 1
    sources = list(map_on_threads(manifest.source, manifest.rows, threads))
    # NeMo's rows may be stretches of one recording. It is cleaned once.
    distinct: dict[str, Source] = {}
    names: dict[str, Source] = {}
    for number, (row, source) in enumerate(zip(manifest.rows, sources, strict=True)):
        if source.problem or source.origin in distinct:
            continue
        if (other := names.setdefault(source.name, source)) is source or not _folders(layout):
            distinct[source.origin] = source
        else:
            problem = f"it and {other.address} would both be written as {source.name}; give {row.address}'s whole path"
            sources[number] = replace(source, problem=problem)
    rewritten = _Rewritten(manifest, layout, overwrite)
    rewritten.write(None)

    def by_row(outcomes: Iterator[Outcome]) -> Numbered:
        known: dict[str, Outcome] = {}
        results = []
        for row, source in zip(manifest.rows, sources, strict=True):
            if not source.problem and source.origin not in known:
                known[source.origin] = next(outcomes)
            outcome = Outcome(source, error=source.problem) if source.problem else known[source.origin]
            outputs = {role: real(address) for role, address in outcome.outputs.items()}
            error = outcome.error and f"line {row.line}: {outcome.error}"
            results.append(Result(outcome.status, outputs, error, outcome.report))
            yield row.line, outcome
        rewritten.write(results)

    return Plan(plan_folder(list(distinct.values()), layout), options, by_row=by_row)


class _Rewritten:
    """The manifest with its results. Like any output, it replaces only its own earlier, unedited self."""

    def __init__(self, manifest: Manifest, layout: Layout, overwrite: bool) -> None:
        self._manifest, self._overwrite = manifest, overwrite
        folder, stem = layout.folder or str(manifest.path.parent), manifest.path.stem + layout.suffix
        if real(join(folder, stem + manifest.extension)) == real(str(manifest.path)):
            stem += ".cleaned"
        self._output = Output(join(folder, stem + manifest.extension))
        self._roles = [output.role for output in layout.outputs("a", None)]

    def write(self, results: list[Result] | None) -> None:
        """With None, only makes sure that it could."""
        # Each run has results of its own, whatever the manifest holds by now.
        courier = Courier(os.urandom(8).hex(), self._overwrite)
        source = Input(Path(os.devnull), real(str(self._manifest.path)), "")
        with courier.delivering(source, [self._output]) as delivery:
            staged = delivery.stage(self._output)
            if results is not None:
                with staged.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                    self._manifest.write(file, results, self._roles)
                delivery.complete(None)
                remark(f"wrote {self._output.address}")
