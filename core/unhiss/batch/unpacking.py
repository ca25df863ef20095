"""Inputs on the local disk, with archives opened as if they were folders."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from unhiss.base.atomic import write_parts
from unhiss.base.errors import UsageError, naming
from unhiss.base.settings import DEFAULT_LIMITS, Limits
from unhiss.batch.archives import is_archive, members, unused_name
from unhiss.batch.sources import Source, walk

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


@contextmanager
def gather(paths: Paths, limits: Limits = DEFAULT_LIMITS) -> Iterator[list[Source]]:
    """All files under these files, folders and archives. Unpacked ones last until the block ends."""
    with tempfile.TemporaryDirectory(prefix="unhiss-") as scratch:
        sources: list[Source] = []
        for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
            if not path.exists():
                raise UsageError(f"{path}: no such file or folder")
            if not (path.is_file() and is_archive(path)):
                sources += walk(path)
                continue
            taken: set[str] = set()
            with naming(path):
                for member in members(path, limits):
                    sources.append(Source(Path(scratch, str(len(sources))), unused_name(member.name, taken)))
                    write_parts(sources[-1].path, member.parts)
        yield sources
