"""Blobs in an S3 bucket. Credentials and the endpoint come from the usual AWS_* variables."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from unhiss.base.atomic import write_parts
from unhiss.base.scratch import scratch_file
from unhiss_store.blobs import LAYOUT, PART_BYTES, Tick, blob_key, is_blob_name, no_tick, read_parts, ticking

if TYPE_CHECKING:
    from obstore.store import ClientConfig

_READ_BYTES = 4 * 2**20
_LEAST_PART_BYTES = 5 * 2**20
_MOST_PARTS = 9_000  # S3 allows 10,000.
_PARTS_AT_ONCE = 8
_QUICK_BYTES = 2**17  # What any link sends within the limit on silence.
_SILENCE = "30s"
_REQUEST_TIME = "30min"  # Enough for the parts under way at 0.2 Mbit/s. The default, 30 s, is not.
_TICK_SECONDS = 0.25
_CLIENT_OPTION = re.compile(
    "AWS_(ALLOW_(HTTP|INVALID_CERTIFICATES)|(CONNECT_|READ_|POOL_IDLE_)?TIMEOUT|PROXY_(URL|CA_CERTIFICATE|EXCLUDES)"
    "|HTTP[12]_ONLY|HTTP2_KEEP_ALIVE_(INTERVAL|TIMEOUT|WHILE_IDLE)|POOL_MAX_IDLE_PER_HOST|RANDOMIZE_ADDRESSES"
    "|DEFAULT_CONTENT_TYPE|USER_AGENT)"
)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(f"S3: {str(error).splitlines()[0]}") from None


def _transfer(work: Callable[[Tick], object], tick: Tick) -> None:
    """Tick for as long as `work` runs. One request may take minutes, and each has a time-out of its own."""
    abandoned = threading.Event()

    def stop_if_abandoned() -> None:
        if abandoned.is_set():
            raise CancelledError

    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(work, stop_if_abandoned)
        while not wait([future], _TICK_SECONDS).done:
            tick()
        with _as_os_error():
            future.result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False)


def _open_store(url: str, retry_time: timedelta, **timeouts: str) -> S3Store:
    # Any client option makes obstore ignore all those in the environment, so they are passed on here.
    given = {
        name.removeprefix("AWS_").lower(): value for name, value in os.environ.items() if _CLIENT_OPTION.fullmatch(name)
    }
    options = cast("ClientConfig", timeouts | given)
    return S3Store.from_url(url, client_options=options, retry_config={"max_retries": 3, "retry_timeout": retry_time})


class S3Blobs:
    def __init__(self, url: str) -> None:
        self._store = _open_store(url, timedelta(seconds=20), timeout=_REQUEST_TIME, read_timeout=_SILENCE)
        # The limit on silence would also count the time that it takes to send.
        self._for_large_uploads = _open_store(url, timedelta(minutes=3), timeout=_REQUEST_TIME)

    def put(self, blob_id: str, path: Path, tick: Tick = no_tick) -> None:
        size = path.stat().st_size
        store = self._store if size <= _QUICK_BYTES else self._for_large_uploads
        part_bytes = max(_LEAST_PART_BYTES, size // _MOST_PARTS)

        def upload(check: Tick) -> None:
            with path.open("rb") as file:
                content = file.read() if size <= part_bytes else ticking(read_parts(file), check)
                obstore.put(store, blob_key(blob_id), content, chunk_size=part_bytes, max_concurrency=_PARTS_AT_ONCE)

        _transfer(upload, tick)

    def read(self, blob_id: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        with _as_os_error():
            buffer_size = _READ_BYTES if stop is None else min(_READ_BYTES, max(PART_BYTES, stop - start))
            reader = obstore.open_reader(self._store, blob_key(blob_id), buffer_size=buffer_size)
            yield from map(bytes, read_parts(cast(IO[bytes], reader), start, stop))

    @contextmanager
    def local(self, blob_id: str, scratch: Path, tick: Tick = no_tick) -> Iterator[Path]:
        with scratch_file(scratch) as copy:
            _transfer(lambda check: write_parts(copy, ticking(self.read(blob_id), check)), tick)
            yield copy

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
