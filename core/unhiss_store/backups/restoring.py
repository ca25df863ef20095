"""Restoring a backup. The rows go in last and at once, so a restore is whole or the database stays empty."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from sqlalchemy import Connection, func, insert, select, update

from unhiss.base.errors import UnhissError
from unhiss_store import leases
from unhiss_store.backups.folder import BATCH, BackupFolder, Blob, Row, blobs_of, installation_of, reflect, without
from unhiss_store.database import check_revision, migrate
from unhiss_store.store import Marker, Store, check_belongs
from unhiss_store.tables import Corpus, Entry


def restore(store: Store, root: Path, *, skip_damaged: bool = False) -> list[Blob]:
    """Into an empty database. Returns what `skip_damaged` has left out."""
    folder = BackupFolder(root)
    if not folder.rows_path.is_file():
        raise UnhissError(f"{root} holds no backup")
    header, installation_id = folder.header(), installation_of(folder.rows())
    if not installation_id:
        raise UnhissError(f"{folder.rows_path} is damaged")
    check_revision(header.revision)
    marker = store.read_marker()
    if not store.db.is_empty():
        if marker != Marker(installation=installation_id, restoring=True):
            raise UnhissError("the database is not empty; restore into a new one, before the service first starts")
        store.prepare()  # An earlier run was stopped just before this, its last step.
        return []

    store.make_folders()
    if marker and not marker.restoring:
        check_belongs(marker, installation_id)
    else:  # Until the rows are in, this keeps the service from starting.
        store.write_marker(Marker(installation=installation_id, restoring=True))

    lost = [blob for blob in blobs_of(folder.rows(), header.digests) if not _copy(folder, blob, store)]
    # A checkpoint with no digest was never copied. Its job starts again from the beginning.
    damaged = [blob for blob in lost if blob.sha256 or not blob.is_checkpoint]
    if damaged and not skip_damaged:
        raise UnhissError(
            f"{len(damaged)} of the backup's files are missing or damaged, so nothing was restored; "
            f"--skip-damaged restores the rest. The first: {damaged[0].description}"
        )
    with store.db.changing_schema() as session:
        migrate(session, header.revision)
        _insert(session.connection(), without(folder.rows(), {blob.id for blob in lost}))
        migrate(session)
        entries = select(func.count()).where(Entry.corpus_id == Corpus.id).scalar_subquery()
        session.execute(update(Corpus).values(file_count=entries))
        leases.forget_workers(session)
    store.prepare()
    return damaged


def _copy(folder: BackupFolder, blob: Blob, store: Store) -> bool:
    with store.scratch() as scratch:
        whole = False
        with suppress(FileNotFoundError):
            whole = bool(blob.check(folder.blobs.read(blob.id), scratch / blob.id))
        if whole:
            store.blobs.put(blob.id, scratch / blob.id)
    return whole


def _insert(connection: Connection, rows: Iterable[Row]) -> None:
    tables = reflect(connection)
    # Without the nulls, which a reflected JSON column would store as the value null.
    given = ((name, {key: value for key, value in row.items() if value is not None}) for name, row in rows)
    for (name, _), alike in groupby(given, key=lambda entry: (entry[0], tuple(entry[1]))):
        while batch := [row for _, row in islice(alike, BATCH)]:
            connection.execute(insert(tables[name]), batch)
    if connection.dialect.name == "postgresql":
        last_item = select(func.max(tables["items"].c.id)).scalar_subquery()
        connection.execute(select(func.setval(func.pg_get_serial_sequence("items", "id"), last_item)))
