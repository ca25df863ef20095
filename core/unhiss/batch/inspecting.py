"""Inspecting many files, each of which fails alone."""

from collections.abc import Iterator, Sequence
from functools import partial

from unhiss.audio.formats import RawFormat
from unhiss.base.errors import InputError, UnhissError
from unhiss.batch.processes import CRASHED, map_in_processes
from unhiss.batch.sources import Source, is_clutter
from unhiss.pipeline.report import Inspection
from unhiss.pipeline.survey import inspect_file

_BYTES_WORTH_PROCESSES = 20_000_000
_FILES_WORTH_PROCESSES = 200


def _inspect(raw: RawFormat | None, source: Source) -> Inspection | str | None:
    if not source.named_directly and is_clutter(source.name, headerless=raw is not None):
        return None
    try:
        source.check_readable()
        return inspect_file(source.path, raw=raw)
    except UnhissError as error:
        return None if isinstance(error, InputError) and source.is_stray(error) else str(error)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    except Exception as error:  # Whatever one file provokes, the others go on.
        return f"unexpected {error!r}; this is a fault in unhiss, so please report it"


def inspect_all(sources: Sequence[Source], raw: RawFormat | None, jobs: int) -> Iterator[Inspection | str | None]:
    """For each in order: what it holds, or why it failed, or None if it was never meant as a recording."""
    size = sum(each.path.stat().st_size for each in sources[:_FILES_WORTH_PROCESSES] if each.path.is_file())
    if min(jobs, len(sources)) > 1 and (len(sources) >= _FILES_WORTH_PROCESSES or size >= _BYTES_WORTH_PROCESSES):
        return map_in_processes(partial(_inspect, raw), sources, jobs, lambda _: CRASHED)
    return map(partial(_inspect, raw), sources)
