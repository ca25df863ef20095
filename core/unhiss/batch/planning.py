"""The command's plan: which inputs there are, and where each one's results go."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from unhiss.base.errors import UsageError
from unhiss.batch.names import longer_stems, split_extension
from unhiss.batch.outputs import Layout, Output, in_batches
from unhiss.batch.places import check_address, real, storage_of
from unhiss.batch.sources import Source, is_clutter
from unhiss.batch.storage import is_url, is_within, join
from unhiss.batch.unpacking import gather

_LISTED_AT_ONCE = 1000


class Task(NamedTuple):
    source: Source
    outputs: list[Output]
    """Empty for a file that is itself a result."""


def _real_input(source: Source) -> str:
    return os.path.realpath(source.origin) if os.path.islink(source.origin) else source.origin


def bucket_source(url: str, name: str | None = None) -> Source | None:
    """None if the URL is a prefix of other objects."""
    source = Source(Path(url), name or url.rpartition("/")[2], named_directly=True, origin=url)
    try:
        entry = storage_of(url).entry(url)
    except OSError as error:
        return replace(source, problem=f"cannot be read: {error.strerror}")
    return None if entry.is_folder else replace(source, stamp=entry.stamp, size=entry.size)


def bucket_sources(url: str) -> Iterator[list[Source]]:
    """The object, or all those under the prefix, a batch at a time as they are listed."""
    if single := bucket_source(url):
        if single.problem:
            raise UsageError(f"{url}: {single.problem}")
        yield [single]
        return
    for batch in in_batches(storage_of(url).files(url), _LISTED_AT_ONCE):
        yield [
            Source(Path(each.name), each.name, origin=join(url, each.name), stamp=each.stamp, size=each.size)
            for each in batch
        ]


@contextmanager
def gather_anywhere(inputs: Sequence[str]) -> Iterator[Iterator[list[Source]]]:
    """In batches: first all that is on the disk, and then what is in buckets, as it is listed."""
    for each in inputs:
        check_address(each)
    with gather(each for each in inputs if not is_url(each)) as local:
        yield chain([local] if local else [], *(bucket_sources(each) for each in inputs if is_url(each)))


def without_earlier_results(sources: Iterable[Source], inputs: Sequence[str], layout: Layout) -> list[Source]:
    """An output folder may lie inside an input folder. What it holds is then not input."""
    roots, folders = list(map(real, inputs)), [real(each) for each in (layout.folder, layout.noise_folder) if each]
    inner = [each for each in folders if not any(is_within(root, each) for root in roots)]
    inner = [each for each in inner if any(is_within(each, root) for root in roots)]
    return [source for source in sources if not any(is_within(_real_input(source), each) for each in inner)]


def plan_bucket(url: str, batches: Iterable[list[Source]], layout: Layout) -> Iterator[Task]:
    """Work begins with the first batch, so what only the whole listing could refuse fails alone."""
    for batch in batches:
        for task in plan_folder(without_earlier_results(batch, [url], layout), layout):
            if layout.could_replace_an_input(task.source.name, real(url)):
                problem = "its output could replace an input; choose another prefix"
                yield task._replace(source=replace(task.source, problem=problem))
            else:
                yield task


def plan_folder(sources: Sequence[Source], layout: Layout) -> list[Task]:
    """Give each source its outputs. Refuses a plan in which any file could be lost."""
    homes = replace(
        layout,
        folder=layout.folder and real(layout.folder),
        noise_folder=layout.noise_folder and real(layout.noise_folder),
    )
    if homes.folder == homes.noise_folder:
        raise UsageError("the results and the removed noise need different folders")
    if not layout.folder:
        if packed := next((source for source in sources if source.is_packed), None):
            raise UsageError(f"nothing can be written beside {packed.origin}, in an archive; name a folder with -o")
        sources = list({source.origin: source for source in sources}.values())
    results = _results_among(sources, homes)
    inputs = [source for source in sources if source.origin not in results]
    if layout.folder or layout.noise_folder:
        _check_names_differ(inputs)
    stems = longer_stems(source.name if layout.folder else source.origin for source in inputs)

    def outputs(source: Source, places: Layout, beside: str) -> list[Output]:
        return places.outputs(source.name, stems.get(source.name if layout.folder else source.origin), beside)

    folders = tuple(each for each in (homes.folder, homes.noise_folder) if each is not None)
    within_reach = (
        each for source in inputs if not source.problem and (each := _real_input(source)).startswith(folders)
    )
    if taken := {split_extension(each)[0] for each in within_reach}:
        for source in inputs:
            audio = (each for each in outputs(source, homes, source.origin) if each.role != "labels")
            if any(split_extension(each.address)[0] in taken or each.with_extension("") in taken for each in audio):
                raise UsageError(f"the output for {source.name} could replace an input; choose another folder")

    def task(source: Source) -> Task:
        beside = "" if layout.folder else source.address
        return Task(source, [] if source.origin in results else outputs(source, layout, beside))

    return list(map(task, sources))


def _results_among(sources: Sequence[Source], homes: Layout) -> set[str]:
    """The origins of those that a run with a suffix has written beside its inputs, or would."""
    if not homes.suffix:
        return set()
    beside = [source for source in sources if not homes.folder or is_within(source.origin, homes.folder)]
    found = {source.origin for source in beside if homes.names_a_result(source.name)}
    # One with another suffix is known by its record. In a bucket, that would take a request for each input.
    on_disk = [each.origin for each in beside if not (each.named_directly or each.problem or is_url(each.origin))]
    held = storage_of("").held([origin for origin in on_disk if origin not in found])
    return found | {origin for origin, each in held.items() if each.record}


def _check_names_differ(sources: Sequence[Source]) -> None:
    claimed: dict[str, Source] = {}
    for source in sources:
        if claimed.setdefault(source.name, source) is not source and not is_clutter(source.name):
            raise UsageError(
                f"{claimed[source.name].address} and {source.address} would both be written as {source.name}; "
                "name the folder that holds both"
            )
