"""Making a backup. An earlier one in the same folder stays whole until the new one takes its place."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

from sqlalchemy import column, select, table

from unhiss.base.errors import UnhissError
from unhiss.batch.disk import sync
from unhiss_store.backups.folder import (
    BATCH,
    BackupFolder,
    Blob,
    Header,
    Row,
    blobs_of,
    installation_of,
    read_lines,
    reflect,
    without,
    write_lines,
)
from unhiss_store.blobs import MARKER
from unhiss_store.database import check_revision
from unhiss_store.store import Store, check_belongs

_DELETABLE = ("files", "models", "corpora", "jobs", "uploads")


def back_up(store: Store, root: Path) -> None:
    """Safe while the service runs, of this version or an earlier one: nothing of the service's is written."""
    if store.db.is_empty():
        place = "UNHISS_DATABASE_URL" if store.settings.database_url else store.settings.data_dir
        raise UnhissError(f"{place} holds no installation; check UNHISS_DATA_DIR and UNHISS_DATABASE_URL")
    folder = BackupFolder(root)
    with _working_in(root) as scratch:
        snapshot = scratch / "snapshot"
        revision, checkpoints = _dump(store, snapshot)
        installation_id = installation_of(read_lines(snapshot))
        check_belongs(store.read_marker(), installation_id)
        earlier = _earlier_digests(folder, installation_id)

        # Checkpoints come first, as training soon replaces them.
        others = (blob for blob in blobs_of(read_lines(snapshot), earlier) if not blob.is_checkpoint)
        digests: dict[str, str] = {}
        missing: list[Blob] = []
        for blob in chain(blobs_of(checkpoints, earlier), others):
            if not (digest := _copy(store, blob, folder, scratch)):
                missing.append(blob)
            elif blob.id in earlier or not blob.sha256:
                digests[blob.id] = digest
        gone = _deleted_since(store, snapshot) if missing else set()
        if lost := [blob for blob in missing if blob.id not in gone and not blob.is_checkpoint]:
            raise UnhissError(
                f"{len(lost)} of the service's stored files are missing or damaged, so the backup is as it was; "
                f"put them back or delete them. The first: {lost[0].description}"
            )
        gone |= {blob.id for blob in missing}

        header = Header(revision=revision, digests=digests)
        write_lines(scratch / "rows", chain([header.model_dump()], without(read_lines(snapshot), gone)))
        sync(scratch / "rows")
        (scratch / "rows").replace(folder.rows_path)
        sync(root)
        wanted = {blob.id for blob in blobs_of(folder.rows(), digests)}
        folder.blobs.delete(set(folder.blobs.older_than(float("inf"))) - wanted)


@contextmanager
def _working_in(root: Path) -> Iterator[Path]:
    """Keeps other runs out, and gives a folder for what is not yet whole."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, scratch = os.open(root, os.O_RDONLY), root / ".unfinished-backup"
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UnhissError(f"another backup is being written to {root}") from None
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch)
    finally:
        os.close(descriptor)


def _dump(store: Store, path: Path) -> tuple[str, list[Row]]:
    """Write all rows as they are at one moment. Returns their revision, and those of jobs with a checkpoint."""
    with store.db.snapshot() as connection:
        tables = reflect(connection)
        if "alembic_version" not in tables or "installation" not in tables:
            raise UnhissError("the database is not one of unhiss; check UNHISS_DATABASE_URL")
        check_revision(revision := connection.scalars(select(tables.pop("alembic_version"))).one())
        queries = {name: select(each).order_by(*each.primary_key) for name, each in tables.items()}
        streams = ((name, connection.execute(q.execution_options(yield_per=BATCH))) for name, q in queries.items())
        write_lines(path, ((name, row._asdict()) for name, rows in streams for row in rows))
        with_checkpoint = connection.execute(queries["jobs"].where(tables["jobs"].c.checkpoint_id.is_not(None)))
        return revision, [("jobs", row._asdict()) for row in with_checkpoint]


def _earlier_digests(folder: BackupFolder, installation_id: str | None) -> dict[str, str]:
    """Refuses a folder whose contents are not this installation's to replace."""
    if folder.blobs.path(MARKER).exists():
        raise UnhissError(f"{folder.root} holds the stored files of a service; name a folder of its own")
    if not folder.rows_path.exists():
        return {}
    header = folder.header()
    if installation_of(folder.rows()) != installation_id:
        raise UnhissError(
            f"{folder.root} holds the backup of another installation; check UNHISS_DATA_DIR and UNHISS_DATABASE_URL, "
            "or name a new folder"
        )
    return header.digests


def _copy(store: Store, blob: Blob, folder: BackupFolder, scratch: Path) -> str | None:
    """Returns its digest, or None if neither the backup nor the service has it whole."""
    with suppress(FileNotFoundError):
        if blob.sha256 and blob.check(folder.blobs.read(blob.id)):
            return blob.sha256
    try:
        digest = blob.check(store.blobs.read(blob.id), scratch / "blob")
    except FileNotFoundError:
        return None
    if digest:
        folder.blobs.put(blob.id, scratch / "blob")
    return digest


def _deleted_since(store: Store, snapshot: Path) -> set[str]:
    """The backup leaves these out, so that it has no row whose blob went before its turn."""
    gone: set[str] = set()
    with store.db.snapshot() as connection:
        for name in _DELETABLE:
            ids, now = (row["id"] for each, row in read_lines(snapshot) if each == name), table(name, column("id"))
            while batch := set(islice(ids, BATCH)):
                gone |= batch - set(connection.scalars(select(now).where(now.c.id.in_(batch))))
    return gone
