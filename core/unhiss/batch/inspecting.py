"""Inspecting many files, each of which fails alone."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, tee

from unhiss.audio.formats import RawFormat
from unhiss.base.errors import InputError
from unhiss.batch.places import opened
from unhiss.batch.processes import CRASHED, map_in_processes
from unhiss.batch.sources import Source, explained, is_clutter
from unhiss.pipeline.report import Inspection
from unhiss.pipeline.survey import inspect_file

_BYTES_WORTH_PROCESSES = 20_000_000
_FILES_WORTH_PROCESSES = 200


def _inspect(raw: RawFormat | None, source: Source) -> Inspection | str | None:
    if not source.named_directly and is_clutter(source.name, headerless=raw is not None):
        return None
    try:
        with opened(source) as found:
            inspection = inspect_file(found.path, raw=raw)
            found.check_unchanged()
            return inspection
    except Exception as error:  # Whatever one file provokes, the others go on.
        return None if isinstance(error, InputError) and source.is_stray(error) else explained(error, source)


def inspect_all(
    sources: Iterable[Source], raw: RawFormat | None, jobs: int
) -> Iterator[tuple[Source, Inspection | str | None]]:
    """For each in order: what it holds, or why it failed, or None if it was never meant as a recording."""
    rest = iter(sources)
    first = list(islice(rest, _FILES_WORTH_PROCESSES))
    ours, theirs = tee(chain(first, rest))
    size = sum(each.size for each in first)
    if min(jobs, len(first)) > 1 and (len(first) == _FILES_WORTH_PROCESSES or size >= _BYTES_WORTH_PROCESSES):
        return zip(ours, map_in_processes(partial(_inspect, raw), theirs, jobs, lambda _: CRASHED), strict=True)
    return zip(ours, map(partial(_inspect, raw), theirs), strict=True)
