"""Files, corpora, models and jobs as their owners' property: finding, storing and deleting them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Select, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session

from unhiss.base.errors import UnhissError
from unhiss.batch.archives import is_archive
from unhiss.batch.storage import Tick, no_tick, read_parts, ticking
from unhiss.methods.catalogue import bundled_headers
from unhiss.models.header import ModelHeader
from unhiss_store.errors import ConflictError, NotFoundError, QuotaError, is_disk_full
from unhiss_store.store import Store
from unhiss_store.tables import LIVE, Corpus, Entry, File, Item, Job, Owned, Owner, StoredModel, Use, new_id


@contextmanager
def changing(store: Store, owner: str, *, to_free_room: bool = False) -> Iterator[Session]:
    """A transaction for what an owner asks. An owner has one at a time, so nothing that it finds is deleted under it.

    Workers do not wait for it: they lock jobs, and so must any change to a job.
    """
    with store.db.write(to_free_room=to_free_room) as session:
        session.get(Owner, owner, with_for_update={"key_share": True})
        yield session


def find_all[Row: Owned](session: Session, table: type[Row], owner: str, ids: Iterable[str]) -> dict[str, Row]:
    wanted = set(ids)
    query = select(table).where(table.id.in_([each for each in wanted if each.isalnum()]), table.owner == owner)
    found = {row.id: row for row in session.scalars(query)} if wanted else {}
    if missing := wanted - found.keys():
        raise NotFoundError(f"there is no {table.NOUN} {min(missing)!r}")
    return found


def find[Row: Owned](session: Session, table: type[Row], owner: str, row_id: str) -> Row:
    return find_all(session, table, owner, [row_id])[row_id]


def model_header(session: Session, owner: str, name: str) -> ModelHeader:
    if name in bundled_headers():
        return bundled_headers()[name]
    return ModelHeader.model_validate(find(session, StoredModel, owner, name).header)


def stored_bytes(session: Session, owner: str) -> int:
    """Without the pieces of recordings under way, which the owner has not asked to store."""
    files, models = (select(func.sum(table.size)).where(table.owner == owner) for table in (File, StoredModel))
    under_way = exists().where(Job.id == File.parent_id, Job.status.in_(LIVE))
    return sum(int(session.scalar(query) or 0) for query in (files.where(~File.is_piece | ~under_way), models))


def check_room(store: Store, session: Session, owner: str, size: int) -> None:
    limit = store.settings.max_owner_bytes
    if limit and stored_bytes(session, owner) + size > limit:
        raise QuotaError(f"this would pass your limit of {limit:,} stored bytes; delete something first")


def put_file(
    store: Store, path: Path, owner: str, name: str, parent_id: str | None, tick: Tick = no_tick, file_id: str = ""
) -> File:
    """Store the bytes, and return the row that the caller has yet to add."""
    store.db.check_room()
    file = File(id=file_id or new_id(), owner=owner, name=name, size=path.stat().st_size, parent_id=parent_id)
    digest = hashlib.sha256()
    with path.open("rb") as content:
        for part in ticking(read_parts(content), tick):
            digest.update(part)
    file.sha256 = digest.hexdigest()
    file.is_archive = parent_id is None and is_archive(path, name)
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
        _check_ended(row)
        blob_ids = _delete_rows(session, row)
    store.blobs.delete(blob_ids)


def uploads_of_only(job_id: str) -> Select[Any]:
    """The ids of the uploads that this job names, and no corpus or other job does. A past preview does not count."""
    named = select(Use.resource_id).where(Use.job_id == job_id)
    matters = or_(~Job.transient, Job.status.in_(LIVE))
    other = exists().where(Use.resource_id == File.id, Use.job_id == Job.id, Job.id != job_id, matters)
    unshared = ~other, ~exists().where(Entry.file_id == File.id)
    return select(File.id).where(File.id.in_(named), File.parent_id.is_(None), *unshared)


def remove_job_and_uploads(store: Store, owner: str, job_id: str) -> None:
    """With the previews that were made of those uploads."""
    with changing(store, owner, to_free_room=True) as session:
        job = find(session, Job, owner, job_id)
        _check_ended(job)
        uploads = session.scalars(uploads_of_only(job_id)).all()
        users = select(Use.job_id).where(Use.resource_id.in_(uploads), Use.job_id != job_id)
        blob_ids = [*uploads, *_delete_rows(session, job)]
        for preview in session.scalars(select(Job).where(Job.id.in_(users))).all():
            with suppress(ConflictError):
                blob_ids += _delete_rows(session, preview)
        session.execute(delete(File).where(File.id.in_(uploads)))
    store.blobs.delete(blob_ids)


def _check_ended(row: Owned) -> None:
    if isinstance(row, Job | Corpus) and row.status in LIVE:
        advice = "cancel it first" if isinstance(row, Job) else "wait until it is unpacked"
        raise ConflictError(f"the {row.NOUN} is {row.status}; {advice}")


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
