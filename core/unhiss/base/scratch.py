"""Scratch files and folders that a later run clears away if this one is killed.

Each has a lock file beside it. The system lets go of a lock however its process ends, which tells the abandoned from
those in use, also where containers or hosts share a folder.
"""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

if sys.platform != "win32":  # There, a file that is open cannot be removed, which serves as the lock.
    import fcntl

_NAME = re.compile(r"(\.unhiss-[0-9a-f]{16}\.part|unhiss-[0-9a-f]{16}\.tmp)(\.lock)?")


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """A hidden, unused name. Whatever has that name at the end is removed."""
    with _claimed(folder / f".unhiss-{secrets.token_hex(8)}.part") as path:
        yield path


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    with _claimed(parent / f"unhiss-{secrets.token_hex(8)}.tmp") as path:
        path.mkdir(mode=0o700)
        yield path


def is_scratch_name(path: str) -> bool:
    return bool(_NAME.fullmatch(Path(path).name))


def clear_abandoned(folder: Path) -> None:
    """What is in use, or is another user's, stays."""
    with suppress(OSError):
        for name in {match[1] for match in map(_NAME.fullmatch, os.listdir(folder)) if match}:  # noqa: PTH208
            with suppress(OSError):
                _remove_if_abandoned(folder / name)


_clear_once = lru_cache(4096)(clear_abandoned)


def _lock_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")


@contextmanager
def _claimed(path: Path) -> Iterator[Path]:
    _clear_once(path.parent)
    lock = _lock_of(path)
    try:
        while True:
            with lock.open("wb") as file:
                if sys.platform != "win32":
                    with suppress(OSError):  # On a disk with no locks, nothing is ever taken for abandoned.
                        fcntl.flock(file, fcntl.LOCK_EX)
                if not lock.exists():
                    continue  # It was cleared away before it was locked.
                try:
                    yield path
                finally:
                    _remove(path)
                return
    finally:
        with suppress(OSError):
            lock.unlink()


def _remove_if_abandoned(path: Path) -> None:
    """Raises OSError if it is in use."""
    with suppress(FileNotFoundError):
        if sys.platform == "win32":
            _lock_of(path).unlink()
        else:
            with _lock_of(path).open("r+b", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(path)
                _lock_of(path).unlink()
                return
    if not _lock_of(path).exists():
        _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
