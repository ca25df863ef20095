"""Objects in an S3 bucket, as storage. Credentials and the endpoint come from the usual AWS_* variables.

An output's record is in its own metadata, so the two are written at once, and whoever replaces it removes both.
"""

import errno
import json
import os
import posixpath
import re
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, cast

import obstore
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from unhiss.base.atomic import write_parts
from unhiss.base.scratch import scratch_folder
from unhiss.batch.sources import has_audio_extension, is_ours
from unhiss.batch.storage import (
    PART_BYTES,
    Entry,
    Facts,
    Held,
    Input,
    Record,
    Tick,
    join,
    no_tick,
    read_parts,
    ticking,
)

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ClientConfig

_LEAST_PART_BYTES = 5 * 2**20
_MOST_PARTS = 9_000  # S3 allows 10,000.
_PARTS_AT_ONCE = 8
_QUICK_BYTES = 2**17  # What any link sends within the limit on silence.
_SILENCE = "30s"
_REQUEST_TIME = "30min"  # Enough for the parts under way at 0.2 Mbit/s. The default, 30 s, is not.
_TICK_SECONDS = 0.25
_LOOKS_AT_ONCE = 16
_LAST_CHARACTER = "\U0010fffd"
_REPORT_BYTES = 1500  # S3 allows 2 KB of metadata.
_CLIENT_OPTION = re.compile(
    "AWS_(ALLOW_(HTTP|INVALID_CERTIFICATES)|(CONNECT_|READ_|POOL_IDLE_)?TIMEOUT|PROXY_(URL|CA_CERTIFICATE|EXCLUDES)"
    "|HTTP[12]_ONLY|HTTP2_KEEP_ALIVE_(INTERVAL|TIMEOUT|WHILE_IDLE)|POOL_MAX_IDLE_PER_HOST|RANDOMIZE_ADDRESSES"
    "|DEFAULT_CONTENT_TYPE|USER_AGENT)"
)


@contextmanager
def as_os_error() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "no such object or bucket") from None
    except PermissionDeniedError, UnauthenticatedError:
        raise PermissionError(errno.EACCES, "S3 refused access; check the AWS_* variables") from None
    except (BaseError, ValueError) as error:  # The second is for a key that obstore cannot name.
        said = re.search("<Message>(.*?)</Message>", str(error))
        raise OSError(errno.EIO, f"S3: {said[1] if said else str(error).splitlines()[0]}") from None


def transfer[Result](work: Callable[[Tick], Result], tick: Tick) -> Result:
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
        with as_os_error():
            return future.result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False)


def _open_store(url: str, retry_time: timedelta, **timeouts: str) -> S3Store:
    # Any client option makes obstore ignore all those in the environment, so they are passed on here.
    given = {
        name.removeprefix("AWS_").lower(): value for name, value in os.environ.items() if _CLIENT_OPTION.fullmatch(name)
    }
    options = cast("ClientConfig", timeouts | given)
    with as_os_error():
        return S3Store.from_url(
            url, client_options=options, retry_config={"max_retries": 3, "retry_timeout": retry_time}
        )


def _stamp(meta: ObjectMeta) -> str:
    return f"{meta['size']}:{(meta['e_tag'] or meta['last_modified'].isoformat()).strip(chr(34))}"


def _shortened(report: Facts | None) -> str:
    """As much of it as fits."""
    for left_out in ((), ("events",), ("events", "notes")):
        kept = report and {key: value for key, value in report.items() if key not in left_out}
        if len(text := json.dumps(kept, separators=(",", ":"))) <= _REPORT_BYTES:
            return text
    return "null"


class Bucket:
    def __init__(self, url: str) -> None:
        """Every address begins with `url`, which names a bucket and perhaps a prefix."""
        self._url = url.rstrip("/")
        self.store = _open_store(self._url, timedelta(seconds=20), timeout=_REQUEST_TIME, read_timeout=_SILENCE)

    @cached_property
    def _for_large_uploads(self) -> S3Store:
        """The limit on silence would also count the time that it takes to send."""
        return _open_store(self._url, timedelta(minutes=3), timeout=_REQUEST_TIME)

    def _key(self, address: str) -> str:
        return address.removeprefix(self._url).strip("/")

    def entry(self, address: str) -> Entry:
        key = self._key(address)
        with as_os_error():
            if key and not address.endswith("/"):
                with suppress(FileNotFoundError):
                    meta = obstore.head(self.store, key)
                    return Entry(posixpath.basename(key), meta["size"], _stamp(meta))
            if next(obstore.list(self.store, key, chunk_size=1), None) is None and key:
                raise FileNotFoundError
        return Entry(posixpath.basename(key), is_folder=True)

    def children(self, folder: str, after: str, most: int) -> list[Entry]:
        """obstore's own listing of one level has no pages, so this one jumps over each folder that it meets."""
        found: list[Entry] = []
        while len(found) < most:
            for entry in self.files(folder, after + _LAST_CHARACTER if after.endswith("/") else after, most):
                name, slash, _ = entry.name.partition("/")
                if (child := Entry(name, is_folder=True) if slash else entry).key > after:
                    found.append(child)
                    after = child.key
                    if slash or len(found) == most:
                        break
            else:
                break
        return found

    def files(self, folder: str, after: str = "", page_size: int = 1000) -> Iterator[Entry]:
        prefix = self._key(folder)
        with as_os_error():
            for page in obstore.list(
                self.store, prefix, offset=join(prefix, after) if after else None, chunk_size=page_size
            ):
                yield from self._entries(prefix, page)

    def _entries(self, prefix: str, objects: Sequence[ObjectMeta]) -> Iterator[Entry]:
        for meta in objects:
            name = meta["path"].removeprefix(prefix).lstrip("/")
            # Consoles mark a folder with an empty object.
            if name and (meta["size"] or has_audio_extension(name)) and not is_ours(posixpath.basename(name)):
                yield Entry(name, meta["size"], _stamp(meta))

    def read(self, address: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        if stop is not None and stop <= start:
            return
        with as_os_error():
            found = obstore.get(self.store, self._key(address), options={"range": (start, stop)} if stop else None)
            yield from map(bytes, found.stream(PART_BYTES))

    @contextmanager
    def opened(self, address: str, scratch: Path, tick: Tick = no_tick) -> Iterator[Input]:
        """One request gives one version of the object, whatever happens to it meanwhile."""

        def download(check: Tick) -> str:
            found = obstore.get(self.store, self._key(address))
            stamp = _stamp(found.meta)
            write_parts(copy, ticking(found.stream(PART_BYTES), check))
            return stamp

        with scratch_folder(scratch) as folder:
            copy = folder / f"input{posixpath.splitext(address)[1][:16]}"  # It tells a telephone system's format.
            yield Input(copy, address, transfer(download, tick))

    def held(self, addresses: Sequence[str], tick: Tick = no_tick) -> dict[str, Held]:
        def look(check: Tick) -> list[tuple[str, Held | None]]:
            if len(addresses) <= _LOOKS_AT_ONCE:
                return [(address, self._held(address)) for address in addresses]
            present = self._present(addresses, check)
            with ThreadPoolExecutor(_LOOKS_AT_ONCE) as pool:
                return list(zip(present, pool.map(self._held, present), strict=True))

        return {address: held for address, held in transfer(look, tick) if held}

    def _present(self, addresses: Sequence[str], check: Tick) -> list[str]:
        """A listing asks after a thousand objects at once."""
        wanted = {self._key(address): address for address in addresses}
        first, last = min(wanted), max(wanted)
        prefix = os.path.commonprefix([first, last]).rpartition("/")[0]  # noqa: RUF071 (keys are not paths)
        found = []
        for page in obstore.list(self.store, prefix, offset=first[:-1].rstrip("/.") or None, chunk_size=1000):
            check()
            keys = list(takewhile(lambda key: key <= last, (meta["path"] for meta in page)))
            found += [wanted[key] for key in keys if key in wanted]
            if len(keys) < len(page):
                break
        return found

    def _held(self, address: str) -> Held | None:
        try:
            found = obstore.get(self.store, self._key(address), options={"head": True})
        except FileNotFoundError:
            return None
        metadata = found.attributes
        try:
            size, *record = json.loads(metadata["unhiss"])
            report = json.loads(metadata.get("unhiss-report", "null"))
            return Held(Record(*record), size != found.meta["size"], lambda: report)
        except KeyError, ValueError, TypeError:
            return Held()

    @contextmanager
    def staging(self, address: str, scratch: Path) -> Iterator[Path]:
        with scratch_folder(scratch) as folder:
            yield folder

    def put(self, path: Path, address: str, record: Record | None, report: Facts | None, tick: Tick = no_tick) -> None:
        size = path.stat().st_size
        store = self.store if size <= _QUICK_BYTES else self._for_large_uploads
        part_bytes = max(_LEAST_PART_BYTES, size // _MOST_PARTS)
        metadata = {"unhiss": json.dumps([size, *record]), "unhiss-report": _shortened(report)} if record else {}

        def upload(check: Tick) -> None:
            with path.open("rb") as file:
                obstore.put(
                    store,
                    self._key(address),
                    file.read() if size <= part_bytes else ticking(read_parts(file), check),
                    attributes=metadata,
                    chunk_size=part_bytes,
                    max_concurrency=_PARTS_AT_ONCE,
                )

        transfer(upload, tick)

    def amend(self, address: str, record: Record) -> None:
        """Metadata changes only with its object."""

    def check_writable(self, folder: str) -> None:
        probe = join(self._key(folder), f".unhiss-{secrets.token_hex(8)}.part")
        with as_os_error():
            obstore.put(self.store, probe, b"")
        with suppress(OSError), as_os_error():  # Writing does not need the right to delete.
            obstore.delete(self.store, probe)

    def tidy(self, folder: str) -> None:
        pass
