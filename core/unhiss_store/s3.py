"""Blobs in an S3 bucket. Credentials and the endpoint come from the usual AWS_* variables."""

import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from unhiss_store.blobs import LAYOUT, blob_key, is_blob_name

_READ_BYTES = 4 * 2**20


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(f"S3: {str(error).splitlines()[0]}") from None


class _Reader(io.RawIOBase):
    def __init__(self, store: S3Store, key: str) -> None:
        self._store, self._key, self._position = store, key, 0
        with _as_os_error():
            self._size = obstore.head(store, key)["size"]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._size - self._position))
        if count:
            with _as_os_error():
                buffer[:count] = obstore.get_range(self._store, self._key, start=self._position, length=count)
            self._position += count
        return count


class S3Blobs:
    def __init__(self, url: str, scratch: Path) -> None:
        self._store = S3Store.from_url(url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)})
        self._scratch = scratch

    def put(self, blob_id: str, path: Path) -> None:
        with _as_os_error():
            # S3 allows 10,000 parts.
            obstore.put(self._store, blob_key(blob_id), path, chunk_size=max(5 * 2**20, path.stat().st_size // 9_000))

    def open(self, blob_id: str) -> BinaryIO:
        return io.BufferedReader(_Reader(self._store, blob_key(blob_id)), _READ_BYTES)

    @contextmanager
    def local(self, blob_id: str) -> Iterator[Path]:
        with tempfile.NamedTemporaryFile(dir=self._scratch) as copy:
            with self.open(blob_id) as blob:
                shutil.copyfileobj(blob, copy, _READ_BYTES)
            copy.flush()
            yield Path(copy.name)

    def delete(self, blob_ids: Iterable[str]) -> None:
        if keys := list(map(blob_key, blob_ids)):
            with _as_os_error():
                obstore.delete(self._store, keys)

    def older_than(self, time: float) -> Iterator[str]:
        with _as_os_error():
            for page in obstore.list(self._store, LAYOUT):
                for entry in page:
                    name = entry["path"].rpartition("/")[2]
                    if is_blob_name(name) and entry["last_modified"].timestamp() < time:
                        yield name
