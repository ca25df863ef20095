"""Reading zip and tar archives within limits. Names come out safe to join to a folder."""

import gzip
import lzma
import re
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from unhiss.base.errors import InputError
from unhiss.base.settings import Limits

_ZIP_UTF8, _ZIP_ENCRYPTED = 0x800, 0x1
# Any archive may grow to this, since silence packs a thousandfold.
_FREE_BYTES = 2**30


@dataclass(frozen=True)
class Member:
    name: str
    parts: Iterator[bytes]
    """Its bytes, to be read before the next member. Raises InputError if they are damaged."""


def safe_name(name: str) -> str:
    """A relative path with forward slashes that cannot leave its folder, and holds no control characters."""
    name = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", unicodedata.normalize("NFC", name))
    parts = re.split(r"[/\\]", re.sub(r"^[A-Za-z]:[/\\]", "", name))
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "unnamed"


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(262)
    compressed = head.startswith((b"\x1f\x8b\x08", b"BZh9", b"\xfd7zXZ"))
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or head[257:] == b"ustar" or compressed


def members(path: Path, limits: Limits) -> Iterator[Member]:
    """The regular files of an archive. Links and devices are left out."""
    room = min(limits.max_archive_bytes, max(_FREE_BYTES, int(limits.max_archive_ratio * path.stat().st_size)))

    def check(count: int, size: int) -> None:
        if count > limits.max_archive_files:
            raise InputError(f"the archive holds more than the limit of {limits.max_archive_files:,} files")
        if size > room:
            raise InputError(f"the archive would expand past the limit of {room:,} bytes")

    # Neither library reads more than the size that a header states, so those sizes can be trusted.
    with _explaining_damage(), path.open("rb") as file:
        if file.read(2) == b"PK":
            with zipfile.ZipFile(file) as archive:
                entries = archive.infolist()
                check(len(entries), sum(entry.file_size for entry in entries))
                for entry in entries:
                    if not entry.is_dir() and not stat.S_ISLNK(entry.external_attr >> 16):
                        yield Member(safe_name(_zip_name(entry)), _zip_parts(archive, entry))
            return
        with tarfile.open(path) as tar:
            size = 0
            for count, info in enumerate(tar, 1):
                check(count, size := size + info.size)
                if info.isreg() and (content := tar.extractfile(info)):
                    yield Member(safe_name(info.name), _parts(content))


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without setting the flag that says so."""
    if not entry.flag_bits & _ZIP_UTF8:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _zip_parts(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    if entry.flag_bits & _ZIP_ENCRYPTED:
        raise InputError("the archive is protected by a password")
    with _explaining_damage():
        yield from _parts(archive.open(entry))


def _parts(content: IO[bytes]) -> Iterator[bytes]:
    with _explaining_damage(), content:
        while part := content.read(2**20):
            yield part


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise InputError(f"the archive cannot be read ({error}); pack it again as a plain zip or tar") from None
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise InputError(f"the archive is truncated or damaged ({str(error).splitlines()[0]})") from None


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, numbered if need be so that it differs from all in `taken` in more than case. Adds it to them."""
    path, number = PurePosixPath(name), 1
    while name.casefold() in taken:
        number += 1
        name = str(path.with_stem(f"{path.stem} ({number})"))
    taken.add(name.casefold())
    return name
