"""Bytes by id, in a folder. A blob is written once, whole, under an id that is never used again."""

import errno
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from unhiss.base.atomic import atomic_path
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

    def put(self, blob_id: str, path: Path) -> None:
        """Store a file durably. The file may be gone afterwards."""

    def open(self, blob_id: str) -> BinaryIO: ...

    def local(self, blob_id: str) -> AbstractContextManager[Path]:
        """The blob as a file to read, for the length of the block."""

    def delete(self, blob_ids: Iterable[str]) -> None: ...

    def older_than(self, time: float) -> Iterator[str]: ...


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def _path(self, blob_id: str) -> Path:
        return self._root / blob_key(blob_id)

    def put(self, blob_id: str, path: Path) -> None:
        target = self._path(blob_id)
        target.parent.mkdir(parents=True, exist_ok=True)
        _sync(path)
        try:
            path.replace(target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            with atomic_path(target) as scratch:
                shutil.copyfile(path, scratch)
                _sync(scratch)
        _sync(target.parent)

    def open(self, blob_id: str) -> BinaryIO:
        return self._path(blob_id).open("rb")

    @contextmanager
    def local(self, blob_id: str) -> Iterator[Path]:
        self._path(blob_id).stat()
        yield self._path(blob_id)

    def delete(self, blob_ids: Iterable[str]) -> None:
        for blob_id in blob_ids:
            self._path(blob_id).unlink(missing_ok=True)

    def older_than(self, time: float) -> Iterator[str]:
        for path in self._root.glob(f"{LAYOUT}/*/*"):
            with suppress(FileNotFoundError):
                if is_blob_name(path.name) and path.stat().st_mtime < time:
                    yield path.name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
