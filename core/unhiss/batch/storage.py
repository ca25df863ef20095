"""What disks and buckets have in common. An address is a path, or a URL that begins with s3://."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from unhiss.base.atomic import sha256_of

PART_BYTES = 2**20
DIGEST_LENGTH = 32
CHANGED = "the file changed while it was being read; run again once it is whole"

Tick = Callable[[], None]
"""Called often during a long transfer, to show that it does not hang. To stop the transfer, raise from it."""
Facts = dict[str, Any]
"""A report, as JSON."""


def no_tick() -> None:
    pass


def ticking[Part](parts: Iterable[Part], tick: Tick) -> Iterator[Part]:
    for part in parts:
        tick()
        yield part


def read_parts(file: IO[bytes], start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    file.seek(start)
    while part := file.read(PART_BYTES if stop is None else min(PART_BYTES, stop - file.tell())):
        yield part


def is_url(address: str) -> bool:
    return address.startswith("s3://")


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if folder and name else folder or name


def is_within(address: str, folder: str) -> bool:
    return address == folder or address.startswith(f"{folder.rstrip('/')}/")


def digest_of(path: Path) -> str:
    return sha256_of(path)[:DIGEST_LENGTH]


class Entry(NamedTuple):
    name: str
    """Under the folder that was listed."""
    size: int = 0
    stamp: str = ""
    """Changes whenever the content does, and perhaps more often."""
    is_folder: bool = False
    problem: str | None = None

    @property
    def key(self) -> str:
        """What a folder's entries are in order of, as S3 has it."""
        return f"{self.name}/" if self.is_folder else self.name


class Record(NamedTuple):
    """Kept with each output: what it was made of, and how."""

    origin: str
    """A digest of the input's address."""
    input_stamp: str
    input_digest: str
    recipe: str
    digest: str


class Held(NamedTuple):
    """What lies at an output's address."""

    record: Record | None = None
    """None if unhiss did not write it."""
    is_edited: bool = False
    report: Callable[[], Facts | None] = lambda: None


@dataclass(frozen=True)
class Input:
    """A recording on the local disk, for as long as it is worked on."""

    path: Path
    origin: str
    stamp: str
    check_unchanged: Callable[[], None] = lambda: None

    @cached_property
    def digest(self) -> str:
        return digest_of(self.path)


class Storage(Protocol):
    """Each raises OSError when storage fails, and FileNotFoundError for what is not there."""

    def entry(self, address: str) -> Entry: ...

    def children(self, folder: str, after: str, most: int) -> list[Entry]:
        """The files and folders directly in it, from the one after that key."""

    def files(self, folder: str, after: str = "") -> Iterator[Entry]:
        """At any depth, in a fixed order, from the one after that name. The first comes without waiting for all."""

    def read(self, address: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]: ...

    def opened(self, address: str, scratch: Path, tick: Tick = no_tick) -> AbstractContextManager[Input]: ...

    def held(self, addresses: Sequence[str], tick: Tick = no_tick) -> dict[str, Held]:
        """Leaves out those where nothing lies."""

    def staging(self, address: str, scratch: Path) -> AbstractContextManager[Path]:
        """A folder from which `put` takes a file to that address at the least cost."""

    def put(self, path: Path, address: str, record: Record | None, report: Facts | None, tick: Tick = no_tick) -> None:
        """The file appears whole or not at all, and never without its record."""

    def amend(self, address: str, record: Record) -> None:
        """Note an input's new stamp, if that is cheap. It saves comparing the content next time."""

    def check_writable(self, folder: str) -> None: ...

    def tidy(self, folder: str) -> None:
        """Drop what earlier runs left in this one folder and nobody needs."""
