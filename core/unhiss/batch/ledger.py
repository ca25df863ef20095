"""The records of a folder's outputs: a file with a line for each output written.

A line is added before its file takes its name, and holds the size and time that the file will have. So a kill at any
moment leaves each output with a line that fits it. Processes and hosts add lines under a lock.
"""

import hashlib
import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from unhiss.base.atomic import atomic_path
from unhiss.batch.storage import Facts, Record

if sys.platform != "win32":
    import fcntl

NAME = ".unhiss-done"
_FORMAT = b"1"
_LINES_WORTH_DROPPING = 1000


class Line(NamedTuple):
    """In the file it has four fields with tabs between: the format, and as JSON the name, these two, and the report."""

    stamp: str
    record: Record
    report: bytes

    def facts(self) -> Facts | None:
        with suppress(ValueError):
            found: Facts | None = json.loads(self.report)
            return found
        return None


def output_stamp(status: os.stat_result) -> str:
    """What stays the same when a file is renamed."""
    return f"{status.st_size}:{status.st_mtime_ns}"


def _not_a_link(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0), 0o666)


def _key(name: str) -> bytes:
    return json.dumps(name).encode()


def _line_at(file: IO[bytes], offset: int) -> Line | None:
    file.seek(offset)
    try:
        _, _, fields, report = file.readline().split(b"\t")
        stamp, *record = json.loads(fields.decode())
        return Line(str(stamp), Record(*record), report)
    except ValueError, TypeError:
        return None


class Ledger:
    """Only the places of the lines are kept in memory, since a folder may have a million."""

    def __init__(self, folder: str, path: Path) -> None:
        self._folder, self._path = Path(folder), path
        self._offsets: dict[bytes, tuple[int, ...]] = {}
        self._first, self._read_to = b"", 0
        self._lock = threading.Lock()

    def lines(self, names: Iterable[str]) -> dict[str, list[Line]]:
        """For each name, oldest first."""
        try:
            with self._lock, open(self._path, "rb", opener=_not_a_link) as file:
                self._catch_up(file)
                places = ((name, self._offsets.get(_key(name), ())) for name in names)
                return {name: [line for each in found if (line := _line_at(file, each))] for name, found in places}
        except FileNotFoundError, NotADirectoryError:
            return {}

    def _catch_up(self, file: IO[bytes]) -> None:
        """A line that was cut short, or that a newer unhiss wrote, is passed over. Its file is then a stranger's."""
        file.seek(0)
        if (first := file.readline()) != self._first:  # Each new file begins with a line of its own.
            self._offsets, self._first, self._read_to = {}, first, 0
        file.seek(self._read_to)
        for text in file:
            if not text.endswith(b"\n"):
                break
            if len(fields := text.split(b"\t")) == 4 and fields[0] == _FORMAT:
                self._offsets[fields[1]] = (*self._offsets.get(fields[1], ()), self._read_to)
            self._read_to += len(text)

    def add(self, name: str, stamp: str, record: Record, report: Facts | None, *, durably: bool = False) -> None:
        values = (json.dumps(each, separators=(",", ":")).encode() for each in ([stamp, *record], report))
        text = b"\t".join([_FORMAT, _key(name), *values])
        with self._locked() as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                text = text if file.read(1) == b"\n" else b"\n" + text  # A full disk cuts a line short.
            file.write(b"%s%s\n" % (b"" if size else _heading(), text))
            file.flush()
            if durably:
                os.fsync(file.fileno())

    def compact(self) -> None:
        """Drop the lines of files that were deleted or replaced, once they are the greater part."""
        self.lines([])
        with self._lock:
            count = sum(map(len, self._offsets.values()))
            if count < _LINES_WORTH_DROPPING or 2 * len(self._present().keys() & self._offsets.keys()) > count:
                return
        with self._locked() as file, self._lock, atomic_path(self._path) as scratch, scratch.open("wb") as new:
            self._catch_up(file)
            new.write(_heading())
            present, recent = self._present(), self._read_to - 2**16  # The files of these may be about to arrive.
            for key, offsets in self._offsets.items():
                kept = {offset for offset in offsets if offset >= recent}
                if name := present.get(key):
                    stamp = output_stamp((self._folder / name).lstat())
                    fitting = [each for each in offsets if (line := _line_at(file, each)) and line.stamp == stamp]
                    kept.update(fitting[-1:] or offsets)
                for offset in sorted(kept):
                    file.seek(offset)
                    new.write(file.readline())

    def _present(self) -> dict[bytes, str]:
        return {_key(name): name for name in os.listdir(self._folder)}

    @contextmanager
    def _locked(self) -> Iterator[IO[bytes]]:
        while True:
            with open(self._path, "a+b", opener=_not_a_link) as file:
                if sys.platform != "win32":
                    with suppress(OSError):  # On a disk with no locks, appending has to do.
                        fcntl.flock(file, fcntl.LOCK_EX)
                if os.path.samestat(os.fstat(file.fileno()), self._path.stat()):  # Or it was compacted meanwhile.
                    yield file
                    return


def _heading() -> bytes:
    return f"# What unhiss wrote in one folder, so that it does nothing twice. {os.urandom(8).hex()}\n".encode()


@lru_cache(4)
def _users_records(state_home: str | None) -> Path | None:
    """None for a user who has no home to write in."""
    with suppress(OSError, RuntimeError):
        records = Path(state_home or Path.home() / ".local" / "state", "unhiss", "records")
        records.mkdir(0o700, parents=True, exist_ok=True)
        return records if os.access(records, os.W_OK) else None
    return None


_opened = lru_cache(64)(Ledger)


def ledger_of(folder: str, *, inside: bool) -> Ledger:
    """Unless it is wanted `inside`, or is there already, it lies apart: scripts read all that a folder holds."""
    folder = os.path.realpath(folder)
    path = Path(folder, NAME)
    inside = inside or os.environ.get("UNHISS_RECORDS") == "inside" or os.path.lexists(path)
    if not inside and (records := _users_records(os.environ.get("XDG_STATE_HOME"))):
        path = records / hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]
    return _opened(folder, path)
