"""Reading zip and tar archives within limits. Names come out safe to join to a folder."""

import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from unhiss.base.errors import InputError
from unhiss.base.settings import Limits
from unhiss.batch.names import UniqueNames, safe_name
from unhiss.batch.sources import is_zipped_document

# zip; gzip, bzip2 at any level, xz and Zstandard; plain tar.
_SIGNATURE = re.compile(
    rb"PK\x03\x04|PK\x05\x06|\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar", re.DOTALL
)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, OSError)
_ZIP_UTF8, _ZIP_ENCRYPTED = 0x800, 0x1
# Any archive may grow to this, since silence packs a thousandfold.
_FREE_BYTES = 2**30


@dataclass(frozen=True)
class Member:
    name: str
    parts: Iterator[bytes]
    """Its bytes, to be read before the next member. Raises InputError if they are damaged."""


def is_archive(path: Path, name: str | None = None) -> bool:
    """By its content. Only its name tells an office document from a zip."""
    if is_zipped_document(name or path.name):
        return False
    with path.open("rb") as file:
        head = file.read(262)
    return bool(_SIGNATURE.match(head))


def members(path: Path, limits: Limits) -> Iterator[Member]:
    """The regular files of an archive. Links and devices are left out, and no two have one name."""
    names = UniqueNames()
    room = min(limits.max_archive_bytes, max(_FREE_BYTES, int(limits.max_archive_ratio * path.stat().st_size)))

    def check(count: int, size: int) -> None:
        if count > limits.max_archive_files:
            raise InputError(f"the archive holds more than the limit of {limits.max_archive_files:,} files")
        if size > room:
            raise InputError(f"the archive would expand past the limit of {room:,} bytes")

    # Neither library reads more than the size that a header states, so those sizes can be trusted.
    with _explaining_damage(), path.open("rb") as file:
        if file.read(4) in (b"PK\x03\x04", b"PK\x05\x06"):
            with zipfile.ZipFile(file) as archive:
                entries = archive.infolist()
                check(len(entries), sum(entry.file_size for entry in entries))
                for entry in entries:
                    if not entry.is_dir() and not stat.S_ISLNK(entry.external_attr >> 16):
                        yield Member(names.take(safe_name(_zip_name(entry))), _zip_parts(archive, entry))
            return
        with tarfile.open(path) as tar:
            size = 0
            for count, info in enumerate(tar, 1):
                check(count, size := size + info.size)
                if info.isreg() and (content := tar.extractfile(info)):
                    yield Member(names.take(safe_name(info.name)), _parts(content))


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
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno:  # gzip's and bzip2's complaints have none.
            raise
        raise InputError(f"the archive is truncated or damaged ({str(error).splitlines()[0]})") from None
