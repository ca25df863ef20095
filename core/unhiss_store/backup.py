"""Backups as a folder that fits either database and either kind of storage."""

import gzip
import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MetaData, Table, func, insert, select

from unhiss.base.atomic import atomic_path
from unhiss.base.errors import UnhissError
from unhiss_store.blobs import Blobs, FolderBlobs
from unhiss_store.store import Store

FORMAT_VERSION = 1
_ROWS = "rows.jsonl.gz"
_BLOB_COLUMNS = {"files": "id", "models": "id", "jobs": "checkpoint_id"}
_VERSION_TABLE = "alembic_version"
_BATCH = 1000


def _tables(connection: Connection) -> dict[str, Table]:
    """As the database has them, parents first. A backup may be older than this version's tables."""
    metadata = MetaData()
    metadata.reflect(connection)
    return {table.name: table for table in metadata.sorted_tables}


def _rows(path: Path) -> Iterator[Any]:
    with gzip.open(path, "rt") as file:
        yield from map(json.loads, file)


def _blob_ids(path: Path) -> Iterator[str]:
    for name, row in islice(_rows(path), 1, None):
        if name in _BLOB_COLUMNS and row[_BLOB_COLUMNS[name]]:
            yield row[_BLOB_COLUMNS[name]]


def back_up(store: Store, folder: Path) -> int:
    """Safe while the service runs. Blobs that the folder has from an earlier backup are not copied again.

    Returns the number of blobs that were deleted between the snapshot and their turn.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    copies, vanished = FolderBlobs(folder / "blobs"), 0
    with atomic_path(folder / _ROWS) as rows:
        with store.db.snapshot() as connection, gzip.open(rows, "wt", 1) as file:
            tables = _tables(connection)
            revision = connection.scalar(select(tables.pop(_VERSION_TABLE)))
            print(json.dumps({"format": FORMAT_VERSION, "revision": revision}), file=file)
            for name, table in tables.items():
                ordered = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH)
                file.writelines(json.dumps([name, row._asdict()]) + "\n" for row in connection.execute(ordered))
        present = set(copies.older_than(float("inf")))
        wanted = set(_blob_ids(rows))
        for blob_id in wanted - present:
            try:
                _copy(store, blob_id, store.blobs, copies)
            except FileNotFoundError:
                vanished += 1
    copies.delete(present - wanted)
    return vanished


def _copy(store: Store, blob_id: str, source: Blobs, target: Blobs) -> None:
    with store.scratch() as scratch:
        with source.open(blob_id) as blob, (scratch / blob_id).open("wb") as copy:
            shutil.copyfileobj(blob, copy)
        target.put(blob_id, scratch / blob_id)


def restore(store: Store, folder: Path) -> None:
    """Into an empty database. Jobs that were running are taken up again when their leases run out."""
    path = folder / _ROWS
    if not path.is_file():
        raise UnhissError(f"{folder} holds no backup")
    rows = _rows(path)
    header = next(rows)
    if header["format"] > FORMAT_VERSION:
        raise UnhissError("the backup was made by a newer unhiss")
    with store.db.snapshot() as connection:
        if _tables(connection):
            raise UnhissError("the database is not empty; restore into a new one, before the service first starts")

    with store.db.migrating(header["revision"]) as session:
        connection = session.connection()
        tables = _tables(connection)
        for name, group in groupby(rows, key=lambda entry: entry[0]):
            # Without the nulls, which a reflected JSON column would store as the value null.
            given = ({key: value for key, value in row.items() if value is not None} for _, row in group)
            for _, alike in groupby(given, key=lambda row: tuple(row)):
                while batch := list(islice(alike, _BATCH)):
                    connection.execute(insert(tables[name]), batch)
        if connection.dialect.name == "postgresql":
            last_item = select(func.max(tables["items"].c.id)).scalar_subquery()
            connection.execute(select(func.setval(func.pg_get_serial_sequence("items", "id"), last_item)))
    for blob_id in _blob_ids(path):
        with suppress(FileNotFoundError):
            _copy(store, blob_id, FolderBlobs(folder / "blobs"), store.blobs)
    store.prepare()
