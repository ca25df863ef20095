"""Blobs in an S3 bucket."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import obstore

from unhiss.base.atomic import write_parts
from unhiss.base.scratch import scratch_file
from unhiss.batch.bucket import Bucket, as_os_error, transfer
from unhiss.batch.storage import PART_BYTES, Tick, join, no_tick, read_parts, ticking
from unhiss_store.blobs import LAYOUT, blob_key, is_blob_name

_READ_BYTES = 4 * 2**20


class S3Blobs:
    def __init__(self, url: str) -> None:
        self._url, self._bucket = url, Bucket(url)

    def put(self, blob_id: str, path: Path, tick: Tick = no_tick) -> None:
        self._bucket.put(path, join(self._url, blob_key(blob_id)), None, None, tick)

    def read(self, blob_id: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        with as_os_error():
            buffer_size = _READ_BYTES if stop is None else min(_READ_BYTES, max(PART_BYTES, stop - start))
            reader = obstore.open_reader(self._bucket.store, blob_key(blob_id), buffer_size=buffer_size)
            yield from map(bytes, read_parts(cast(IO[bytes], reader), start, stop))

    @contextmanager
    def local(self, blob_id: str, scratch: Path, tick: Tick = no_tick) -> Iterator[Path]:
        with scratch_file(scratch) as copy:
            transfer(lambda check: write_parts(copy, ticking(self.read(blob_id), check)), tick)
            yield copy

    def delete(self, blob_ids: Iterable[str]) -> None:
        if keys := list(map(blob_key, blob_ids)):
            with as_os_error():
                obstore.delete(self._bucket.store, keys)

    def older_than(self, time: float) -> Iterator[str]:
        with as_os_error():
            for page in obstore.list(self._bucket.store, LAYOUT):
                for entry in page:
                    name = entry["path"].rpartition("/")[2]
                    if is_blob_name(name) and entry["last_modified"].timestamp() < time:
                        yield name
