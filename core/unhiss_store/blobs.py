"""Bytes by id, in a folder. A blob is written once, whole, under an id that is never used again."""

import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from unhiss.base.atomic import atomic_path, write_parts
from unhiss.batch.disk import sync
from unhiss.batch.storage import Tick, no_tick, read_parts, ticking
from unhiss_store.tables import ID_PATTERN

LAYOUT = "v1"
MARKER = "0" * 32
"""The blob that names the installation."""


def blob_key(blob_id: str) -> str:
    return f"{LAYOUT}/{blob_id[-2:]}/{blob_id}"


def is_blob_name(name: str) -> bool:
    return name != MARKER and bool(re.match(ID_PATTERN, name))


class Blobs(Protocol):
    """Each raises OSError when storage fails, and FileNotFoundError for a blob that is not there."""

    def put(self, blob_id: str, path: Path, tick: Tick = no_tick) -> None:
        """Store a file durably. The file may be gone afterwards."""

    def read(self, blob_id: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Nothing is opened until the first part is asked for."""

    def local(self, blob_id: str, scratch: Path, tick: Tick = no_tick) -> AbstractContextManager[Path]:
        """The blob as a file to read, for the length of the block. If that takes a copy, it goes into `scratch`."""

    def delete(self, blob_ids: Iterable[str]) -> None: ...

    def older_than(self, time: float) -> Iterator[str]: ...


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def path(self, blob_id: str) -> Path:
        return self._root / blob_key(blob_id)

    def put(self, blob_id: str, path: Path, tick: Tick = no_tick) -> None:
        target = self.path(blob_id)
        target.parent.mkdir(parents=True, exist_ok=True)
        sync(path)
        try:
            path.replace(target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            with path.open("rb") as file, atomic_path(target) as scratch:
                write_parts(scratch, ticking(read_parts(file), tick))
                sync(scratch)
        sync(target.parent)

    def read(self, blob_id: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        with self.path(blob_id).open("rb") as file:
            yield from read_parts(file, start, stop)

    @contextmanager
    def local(self, blob_id: str, scratch: Path, tick: Tick = no_tick) -> Iterator[Path]:
        self.path(blob_id).stat()
        yield self.path(blob_id)

    def delete(self, blob_ids: Iterable[str]) -> None:
        for blob_id in blob_ids:
            self.path(blob_id).unlink(missing_ok=True)

    def older_than(self, time: float) -> Iterator[str]:
        for path in self._root.glob(f"{LAYOUT}/*/*"):
            with suppress(FileNotFoundError):
                if is_blob_name(path.name) and path.stat().st_mtime < time:
                    yield path.name
