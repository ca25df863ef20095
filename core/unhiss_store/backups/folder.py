"""What a backup's folder holds: one file of rows, and the blobs that they name."""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from pydantic import BaseModel
from sqlalchemy import Connection, MetaData, Table

from unhiss.base.errors import UnhissError
from unhiss.batch.storage import PART_BYTES
from unhiss_store.blobs import FolderBlobs

FORMAT_VERSION = 1
BATCH = 1000
Row = tuple[str, dict[str, Any]]
"""With its table's name."""

_GOES_WITH = {"corpus_entries": ("corpus_id", "file_id"), "items": ("job_id",), "job_uses": ("job_id",)}
_GOES_WITH |= {"leases": ("job_id",), "files": ("id", "parent_id")}
_MAY_LOSE = ("output_id", "noise_id", "checkpoint_id")


class Header(BaseModel):
    format: int = FORMAT_VERSION
    revision: str
    digests: dict[str, str] = {}
    """SHA-256 of the blobs whose rows have none: models and checkpoints."""


@dataclass(frozen=True)
class Blob:
    """What the rows say of one."""

    id: str
    description: str
    size: int | None
    sha256: str | None
    is_checkpoint: bool = False

    def check(self, parts: Iterable[bytes], copy: Path | None = None) -> str | None:
        """The digest of these bytes, or None if they are not this blob's. They also go to `copy`."""
        digest, size = hashlib.sha256(), 0
        with open(copy or os.devnull, "wb") as file:  # noqa: PTH123
            for part in parts:
                digest.update(part)
                size += file.write(part)
        return digest.hexdigest() if self.size in (None, size) and self.sha256 in (None, digest.hexdigest()) else None


class BackupFolder:
    def __init__(self, root: Path) -> None:
        self.root, self.rows_path, self.blobs = root, root / "rows.jsonl.gz", FolderBlobs(root / "blobs")

    def header(self) -> Header:
        """Also checks the file's sum, so that damage is found before any row is believed."""
        with _reading(self.rows_path) as file:
            while file.read(PART_BYTES):
                pass
        first = next(read_lines(self.rows_path), None)
        if not isinstance(first, dict):
            raise UnhissError(f"{self.rows_path} is damaged")
        if first["format"] > FORMAT_VERSION:
            raise UnhissError("the backup was made by a newer unhiss")
        return Header.model_validate(first)

    def rows(self) -> Iterator[Row]:
        return islice(read_lines(self.rows_path), 1, None)


@contextmanager
def _reading(path: Path) -> Iterator[TextIO]:
    try:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            yield file
    except gzip.BadGzipFile, EOFError, zlib.error, ValueError:
        raise UnhissError(f"{path} is damaged") from None


def read_lines(path: Path) -> Iterator[Any]:
    with _reading(path) as file:
        yield from map(json.loads, file)


def write_lines(path: Path, lines: Iterable[object]) -> None:
    with gzip.open(path, "wt", 1, encoding="utf-8") as file:
        file.writelines(f"{json.dumps(line)}\n" for line in lines)


def reflect(connection: Connection) -> dict[str, Table]:
    """The tables as the database has them, parents first. They may be older than this version's."""
    metadata = MetaData()
    metadata.reflect(connection)
    return {table.name: table for table in metadata.sorted_tables}


def installation_of(rows: Iterable[Row]) -> str | None:
    return next((row["id"] for table, row in rows if table == "installation"), None)


def blobs_of(rows: Iterable[Row], digests: Mapping[str, str]) -> Iterator[Blob]:
    for table, row in rows:
        if table in ("files", "models"):
            description = f"{row['owner']}'s {table[:-1]} {row['id']} ({row['name']})"
            yield Blob(row["id"], description, row["size"], row.get("sha256") or digests.get(row["id"]))
        elif table == "jobs" and (blob_id := row["checkpoint_id"]):
            yield Blob(blob_id, f"the checkpoint of job {row['id']}", None, digests.get(blob_id), is_checkpoint=True)


def without(rows: Iterable[Row], gone: Container[str]) -> Iterator[Row]:
    """The rows as they are once these files, corpora, models, jobs and checkpoints have been deleted."""
    for table, row in rows:
        if not any(row.get(column) in gone for column in _GOES_WITH.get(table, ("id",))):
            yield table, row | {column: None for column in _MAY_LOSE if row.get(column) in gone}
