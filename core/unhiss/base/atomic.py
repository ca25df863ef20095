"""Writing and comparing files."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unhiss.base.scratch import is_scratch_name, scratch_file


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden, unused name in the folder of `path`. Whatever has that name at the end is removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_file(path.parent) as scratch:
            yield scratch
    except OSError as error:
        if is_scratch_name(str(error.filename)):  # A name that would tell the user nothing.
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A name to write to, which becomes `path` if the block ends well."""
    with scratch_beside(path) as scratch:
        yield scratch
        scratch.replace(path)


def write_parts(path: Path, parts: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(parts)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
