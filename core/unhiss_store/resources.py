"""Files, corpora, models and jobs as their owners' property: finding, storing and deleting them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from unhiss.base.errors import UnhissError
from unhiss.batch.archives import is_archive
from unhiss.methods.catalogue import bundled_headers
from unhiss.models.header import ModelHeader
from unhiss_store.blobs import Tick, no_tick, read_parts, ticking
from unhiss_store.errors import ConflictError, NotFoundError, QuotaError, is_disk_full
from unhiss_store.store import Store
from unhiss_store.tables import LIVE, Corpus, Entry, File, Item, Job, Owned, Owner, StoredModel, Use, new_id

Row = TypeVar("Row", bound=Owned)


@contextmanager
def changing(store: Store, owner: str, *, to_free_room: bool = False) -> Iterator[Session]:
    """A transaction for what an owner asks. An owner has one at a time, so nothing that it finds is deleted under it.

    Workers do not wait for it: they lock jobs, and so must any change to a job.
    """
    with store.db.write(to_free_room=to_free_room) as session:
        session.get(Owner, owner, with_for_update={"key_share": True})
        yield session


def find_all(session: Session, table: type[Row], owner: str, ids: Iterable[str]) -> dict[str, Row]:
    wanted = set(ids)
    query = select(table).where(table.id.in_([each for each in wanted if each.isalnum()]), table.owner == owner)
    found = {row.id: row for row in session.scalars(query)} if wanted else {}
    if missing := wanted - found.keys():
        raise NotFoundError(f"there is no {table.NOUN} {min(missing)!r}")
    return found


def find(session: Session, table: type[Row], owner: str, row_id: str) -> Row:
    return find_all(session, table, owner, [row_id])[row_id]


def model_header(session: Session, owner: str, name: str) -> ModelHeader:
    if name in bundled_headers():
        return bundled_headers()[name]
    return ModelHeader.model_validate(find(session, StoredModel, owner, name).header)


def stored_bytes(session: Session, owner: str) -> int:
    sums = (select(func.sum(table.size)).where(table.owner == owner) for table in (File, StoredModel))
    return sum(int(session.scalar(query) or 0) for query in sums)


def check_room(store: Store, session: Session, owner: str, size: int) -> None:
    limit = store.settings.max_owner_bytes
    if limit and stored_bytes(session, owner) + size > limit:
        raise QuotaError(f"this would pass your limit of {limit:,} stored bytes; delete something first")


def put_file(store: Store, path: Path, owner: str, name: str, parent_id: str | None, tick: Tick = no_tick) -> File:
    """Store the bytes, and return the row that the caller has yet to add."""
    store.db.check_room()
    file = File(id=new_id(), owner=owner, name=name, size=path.stat().st_size, parent_id=parent_id)
    digest = hashlib.sha256()
    with path.open("rb") as content:
        for part in ticking(read_parts(content), tick):
            digest.update(part)
    file.sha256 = digest.hexdigest()
    file.is_archive = parent_id is None and is_archive(path)
    store.blobs.put(file.id, path, tick)
    path.unlink(missing_ok=True)
    return file


@contextmanager
def recording(store: Store, row: File | StoredModel) -> Iterator[Session]:
    """A transaction that adds the row of a blob just stored. If it is refused, the blob is removed."""
    try:
        with changing(store, row.owner) as session:
            check_room(store, session, row.owner, row.size)
            session.add(row)
            yield session
    except Exception as error:
        # After any other error, the commit may have got through.
        if isinstance(error, UnhissError | ValidationError) or is_disk_full(error):
            store.blobs.delete([row.id])
        raise


def remove(store: Store, table: type[Owned], owner: str, row_id: str) -> None:
    """Delete the row, all that belongs to it, and their bytes."""
    with changing(store, owner, to_free_room=True) as session:
        row = find(session, table, owner, row_id)
        if isinstance(row, Job | Corpus) and row.status in LIVE:
            advice = "cancel it first" if isinstance(row, Job) else "wait until it is unpacked"
            raise ConflictError(f"the {table.NOUN} is {row.status}; {advice}")
        blob_ids = _delete_rows(session, row)
    store.blobs.delete(blob_ids)


def _delete_rows(session: Session, row: Owned) -> Sequence[str]:
    children = select(File.id).where(File.parent_id == row.id)
    for ids in ([row.id], children):
        users = select(Job.id).join(Use).where(Use.resource_id.in_(ids), Job.status.in_(LIVE))
        if job_id := session.scalar(users.limit(1)):
            raise ConflictError(f"job {job_id} is using the {row.NOUN}")
        holders = select(Entry.corpus_id).where(Entry.file_id.in_(ids), Entry.corpus_id != row.id)
        if corpus_id := session.scalar(holders.limit(1)):
            raise ConflictError(f"corpus {corpus_id} holds {'the file' if isinstance(row, File) else 'its files'}")

    blob_ids = list(session.scalars(children))
    if isinstance(row, Job):
        blob_ids += [row.checkpoint_id] if row.checkpoint_id else []
    elif not isinstance(row, Corpus):
        blob_ids.append(row.id)
    if isinstance(row, File) and row.parent_id:
        for column in (Item.output_id, Item.noise_id):
            session.execute(update(Item).where(Item.job_id == row.parent_id, column == row.id).values({column: None}))
    session.delete(row)
    session.flush()
    session.execute(delete(File).where(File.parent_id == row.id))
    return blob_ids
