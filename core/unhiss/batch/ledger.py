"""The records of a folder's outputs: a hidden file there, with a line for each output written.

A line is added before its file takes its name, and holds the size and time that the file will have. So a kill at any
moment leaves each output with a line that fits it. Processes and hosts add lines under a lock.
"""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from unhiss.base.atomic import atomic_path
from unhiss.batch.storage import Facts, Record

if sys.platform != "win32":
    import fcntl

NAME = ".unhiss-done"
_FORMAT = 1
_LINES_WORTH_DROPPING = 1000


class Line(NamedTuple):
    stamp: str
    record: Record
    offset: int
    """Where it is in the file. Its report stays there, as a million of them would fill the memory."""


def output_stamp(status: os.stat_result) -> str:
    """What stays the same when a file is renamed."""
    return f"{status.st_size}:{status.st_mtime_ns}"


def _not_a_link(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0), 0o666)


def _parse(text: bytes, offset: int) -> tuple[str, Line] | None:
    """None for a line that was cut short or that a newer unhiss wrote. Its file then counts as a stranger's."""
    try:
        version, name, stamp, *record = json.loads(text.partition(b"\t")[0].decode())
        return (str(name), Line(str(stamp), Record(*record), offset)) if version == _FORMAT else None
    except (ValueError, TypeError):
        return None


class Ledger:
    def __init__(self, folder: str) -> None:
        self._path = Path(folder, NAME)
        self._lines: dict[str, list[Line]] = {}
        self._first, self._read_to = b"", 0
        self._lock = threading.Lock()

    def lines(self) -> dict[str, list[Line]]:
        """By name, oldest first. Reads only what is new since the last call."""
        with self._lock:
            try:
                with open(self._path, "rb", opener=_not_a_link) as file:
                    self._catch_up(file)
            except (FileNotFoundError, NotADirectoryError):
                self._lines, self._first, self._read_to = {}, b"", 0
            return self._lines

    def _catch_up(self, file: IO[bytes]) -> None:
        file.seek(0)
        if (first := file.readline()) != self._first:  # Each new file begins with a line of its own.
            self._lines, self._first, self._read_to = {}, first, 0
        file.seek(self._read_to)
        for text in file:
            if not text.endswith(b"\n"):
                break
            if found := _parse(text, self._read_to):
                self._lines.setdefault(found[0], []).append(found[1])
            self._read_to += len(text)

    def report(self, name: str, record: Record) -> Facts | None:
        line = next((each for each in reversed(self.lines().get(name, ())) if each.record == record), None)
        with suppress(OSError, ValueError), open(self._path, "rb", opener=_not_a_link) as file:
            file.seek(line.offset if line else 0)
            text = file.readline()
            if line and _parse(text, line.offset) == (name, line):
                found: Facts | None = json.loads(text.partition(b"\t")[2])
                return found
        return None

    def add(self, name: str, stamp: str, record: Record, report: Facts | None, *, durably: bool = False) -> None:
        text = f"{json.dumps([_FORMAT, name, stamp, *record])}\t{json.dumps(report, separators=(',', ':'))}\n"
        with self._locked() as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
            start = (
                _heading() if not size else b"" if file.read(1) == b"\n" else b"\n"
            )  # A full disk cuts a line short.
            file.write(start + text.encode())
            file.flush()
            if durably:
                os.fsync(file.fileno())

    def compact(self) -> None:
        """Drop the lines of files that were deleted or replaced, once they are the greater part."""
        lines = self.lines()
        count = sum(map(len, list(lines.values())))
        if count < _LINES_WORTH_DROPPING or 2 * len(lines.keys() & os.listdir(self._path.parent)) > count:
            return
        with self._locked() as file, self._lock, atomic_path(self._path) as scratch, scratch.open("wb") as new:
            self._catch_up(file)
            new.write(_heading())
            present = set(os.listdir(self._path.parent))
            recent = self._read_to - 2**16  # Their files may be about to arrive.
            for name, history in self._lines.items():
                stamp = output_stamp(self._path.with_name(name).lstat()) if name in present else None
                fitting = [each for each in history if each.stamp == stamp] or (history if stamp else [])
                for offset in sorted(
                    {each.offset for each in history if each.offset >= recent or [each] == fitting[-1:]}
                ):
                    file.seek(offset)
                    new.write(file.readline())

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
    return f"# What unhiss wrote in this folder, so that it does nothing twice. {os.urandom(8).hex()}\n".encode()


ledger_of = lru_cache(64)(Ledger)
