"""Recovering lost work, and removing what is no longer wanted. Every worker sweeps; any number may at once."""

import logging
import shutil
import time
from contextlib import suppress
from itertools import islice

from sqlalchemy import ColumnElement, delete, exists, select, union, update
from sqlalchemy.orm import Mapped

from unhiss.base.scratch import clear_abandoned, is_scratch_name
from unhiss_store import jobs, leases
from unhiss_store.errors import ConflictError, NotFoundError
from unhiss_store.resources import remove
from unhiss_store.store import Store
from unhiss_store.tables import (
    LIVE,
    Entry,
    File,
    Installation,
    Job,
    Key,
    Lease,
    Now,
    Owned,
    StoredModel,
    Upload,
    Use,
    Worker,
)
from unhiss_store.workers import pool_of

log = logging.getLogger(__name__)

_TIDY_SECONDS = 3600
_BATCH = 500


def sweep(store: Store) -> None:
    leases.take_back(store, Lease.expires_at < Now())
    release_waiting(store)


def release_waiting(store: Store) -> None:
    """See to the live jobs that have no work: those that wait for a corpus, or that should have ended."""
    with store.db.read() as session:
        waiting = session.scalars(select(Job.id).where(Job.status.in_(LIVE), Job.queued + Job.running == 0)).all()
    for job_id in waiting:
        with store.db.write() as session:
            if not (job := jobs.lock(session, job_id)):
                continue
            jobs.release(session, job)
            jobs.settle(session, job)
            pool = pool_of(session, job)
        if job.queued:
            store.dispatcher.wake(pool)


def tidy_if_due(store: Store) -> None:
    """One worker an hour does this."""
    due = Installation.tidied_at < Now() - _TIDY_SECONDS
    with store.db.read() as session:  # A write would give up some of a full disk's reserve every minute.
        if not session.scalar(select(Installation.id).where(due)):
            return
    with store.db.write(to_free_room=True) as session:
        won = session.scalar(update(Installation).where(due).values(tidied_at=Now()).returning(Installation.id))
    if won:
        tidy(store)


def tidy(store: Store) -> None:
    with store.db.write(to_free_room=True) as session:
        session.execute(delete(Key).where(Key.expires_at < Now()))
        session.execute(delete(Worker).where(Worker.expires_at < Now() - _TIDY_SECONDS))
    _remove_where(store, Job, Job.transient, Job.finished_at < Now() - _TIDY_SECONDS)
    _remove_where(store, Upload, Upload.expires_at < Now())
    if days := store.settings.retention_days:  # Corpora and models are never removed by age.
        cutoff = Now() - days * 86_400
        unused = ~exists().where(Entry.file_id == File.id), ~exists().where(Use.resource_id == File.id)
        _remove_where(store, Job, Job.finished_at < cutoff)
        _remove_where(store, File, File.parent_id.is_(None), File.created_at < cutoff, *unused)
    collect_orphans(store)


def _remove_where(store: Store, table: type[Owned], *conditions: ColumnElement[bool] | Mapped[bool]) -> None:
    with store.db.read() as session:
        expired = session.execute(select(table.owner, table.id).where(*conditions)).all()
    for owner, row_id in expired:
        with suppress(ConflictError, NotFoundError):
            remove(store, table, owner, row_id)


def collect_orphans(store: Store) -> None:
    """Remove blobs whose writer died before it could record them."""
    with store.db.read() as session:
        # Work under way has blobs that no row names yet, however long it has been running.
        oldest_work = min(session.scalars(select(Lease.created_at)), default=time.time())
    candidates = store.blobs.older_than(min(time.time(), oldest_work) - store.settings.orphan_hours * 3600)
    while batch := list(islice(candidates, _BATCH)):
        columns = (File.id, StoredModel.id, Job.checkpoint_id)
        with store.db.read() as session:
            named = set(session.scalars(union(*(select(column).where(column.in_(batch)) for column in columns))))
        if orphans := [blob_id for blob_id in batch if blob_id not in named]:
            log.info("removing orphaned blobs", extra={"items": len(orphans)})
            store.blobs.delete(orphans)


def clear_scratch(store: Store) -> None:
    """Remove what dead processes left in this machine's scratch folder."""
    clear_abandoned(store.scratch_root)
    for entry in (each for each in store.scratch_root.iterdir() if not is_scratch_name(each.name)):  # With no lock.
        with suppress(FileNotFoundError):
            changed = max(path.stat().st_mtime for path in (entry, *entry.rglob("*")))
            if time.time() - changed > 7 * 86_400:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
