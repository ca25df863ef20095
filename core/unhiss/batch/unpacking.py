"""Inputs on the local disk, with archives opened as if they were folders."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from unhiss.base.atomic import write_parts
from unhiss.base.errors import InputError, UsageError
from unhiss.base.scratch import scratch_folder
from unhiss.base.settings import DEFAULT_LIMITS, Limits
from unhiss.batch.archives import is_archive, members
from unhiss.batch.sources import Source, walk

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


@contextmanager
def gather(paths: Paths, limits: Limits = DEFAULT_LIMITS) -> Iterator[list[Source]]:
    """All files under these files, folders and archives. Unpacked ones last until the block ends."""
    with scratch_folder(Path(tempfile.gettempdir())) as scratch:
        sources: list[Source] = []
        for number, path in enumerate(map(Path, [paths] if isinstance(paths, str | PathLike) else paths)):
            if not os.path.lexists(path):
                raise UsageError(f"{path}: no such file or folder")
            for source in walk(path):
                is_packed = source.named_directly and not source.problem and path.is_file() and is_archive(path)
                sources += _unpack(source, scratch / str(number), limits) if is_packed else [source]
        yield sources


def _unpack(archive: Source, folder: Path, limits: Limits) -> list[Source]:
    """A damaged file fails alone, and so does an archive that cannot be read through."""
    folder.mkdir()
    sources: list[Source] = []
    try:
        for member in members(archive.path, limits):
            copy, origin = folder / str(len(sources)), f"{archive.origin}/{member.name}"
            sources.append(Source(copy, member.name, origin=origin, stamp=archive.stamp, is_packed=True))
            try:
                write_parts(sources[-1].path, member.parts)
                sources[-1] = replace(sources[-1], size=copy.stat().st_size)
            except InputError as error:
                sources[-1] = replace(sources[-1], problem=str(error))
    except InputError as error:
        return [replace(archive, problem=str(error))]
    return sources
