"""The states of jobs and their items. Each change locks the job's row first, and keeps its counts in step."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import delete, insert, literal, select, true, update
from sqlalchemy.orm import Session

from unhiss_store.errors import ConflictError
from unhiss_store.tables import LIVE, Corpus, Entry, File, Item, Job, Lease, Now, Status, Use

MAX_SKIPPED_NAMES = 1_000


def lock(session: Session, job_id: str) -> Job | None:
    return session.get(Job, job_id, with_for_update={"key_share": True}, populate_existing=True)


def item_for(file: File, *, may_skip: bool) -> dict[str, Any]:
    return {"name": file.name, "file_id": file.id, "size": file.size, "may_skip": may_skip}


def add_items(session: Session, job: Job, items: Sequence[dict[str, Any]]) -> None:
    if items:
        session.execute(insert(Item), [item | {"job_id": job.id} for item in items])
        job.queued += len(items)


def move(session: Session, job: Job, old: Status, new: Status, *conditions: Any, **values: Any) -> int:
    """Change the status of those of the job's items that meet the conditions."""
    changes = {"status": new, "lease_id": None} | values
    statement = update(Item).where(Item.job_id == job.id, Item.status == old, *conditions).values(changes)
    count = session.connection().execute(statement).rowcount
    recount(job, old, new, count)
    return count


def recount(job: Job, old: Status, new: Status | None, count: int) -> None:
    setattr(job, old, getattr(job, old) - count)
    if new:
        setattr(job, new, getattr(job, new) + count)


def note_skipped(job: Job, names: Iterable[str]) -> None:
    if names := list(names):
        job.skipped += len(names)
        job.skipped_names = [*job.skipped_names, *names][:MAX_SKIPPED_NAMES]


def settle(session: Session, job: Job) -> None:
    """End the job if none of its items is left."""
    if job.queued or job.running or job.status not in LIVE:
        return
    if not job.failed and job.succeeded:
        _end(session, job, Status.SUCCEEDED)
    elif not job.total:
        _end(session, job, Status.FAILED, "the input holds no recordings")
    else:
        failures = select(Item.error).where(Item.job_id == job.id, Item.status == Status.FAILED).order_by(Item.id)
        first = session.scalar(failures.limit(1))
        error = first if job.total == 1 else f"{job.failed} of {job.total} files failed; the first: {first}"
        _end(session, job, Status.PARTIAL if job.succeeded else Status.FAILED, error)


def _end(session: Session, job: Job, status: Status, error: str | None = None) -> None:
    job.status, job.error = status, error
    job.finished_at = session.scalar(select(Now()))
    if job.request.get("webhook"):
        job.webhook_due_at, job.webhook_attempts, job.webhook_outcome = job.finished_at, 0, None
    if job.type == "unpack":
        session.execute(update(Corpus).where(Corpus.id == job.request["corpus"]).values(status=status, error=error))
        session.delete(job)


def release(session: Session, job: Job) -> None:
    """Give a job its items, unless a corpus that it names is still being unpacked."""
    corpora = session.scalars(select(Corpus).join(Use, Use.resource_id == Corpus.id).where(Use.job_id == job.id)).all()
    if job.released or job.status not in LIVE or any(corpus.status in LIVE for corpus in corpora):
        return
    if broken := next((corpus for corpus in corpora if corpus.status != Status.SUCCEEDED), None):
        _end(session, job, Status.FAILED, f"corpus {broken.name}: {broken.error}")
        return
    job.released = True
    if job.type != "enhance":
        add_items(session, job, [{"name": job.type}])
    elif corpora:
        entries = select(literal(job.id), Entry.name, File.id, File.size, true()).join(File).order_by(Entry.position)
        columns = [Item.job_id, Item.name, Item.file_id, Item.size, Item.may_skip]
        session.execute(insert(Item).from_select(columns, entries.where(Entry.corpus_id == corpora[0].id)))
        job.queued += corpora[0].file_count
        note_skipped(job, corpora[0].skipped)


def cancel(session: Session, job: Job) -> None:
    """Takes effect at once. Workers find their leases gone at the next heartbeat."""
    if job.status == Status.CANCELED:
        return
    if job.status not in LIVE:
        raise ConflictError(f"the job has ended already: {job.status}")
    for status in LIVE:
        move(session, job, status, Status.CANCELED)
    session.execute(delete(Lease).where(Lease.job_id == job.id))
    _end(session, job, Status.CANCELED)


def retry(session: Session, job: Job) -> None:
    """Queue the items that failed or were canceled again."""
    if job.status in LIVE:
        raise ConflictError(f"the job is still {job.status}")
    if job.released and not (job.failed or job.canceled):
        raise ConflictError("the job has no failed items")
    for status in (Status.FAILED, Status.CANCELED):
        move(session, job, status, Status.QUEUED, error=None, losses=0)
    job.status, job.error, job.finished_at, job.webhook_due_at = Status.QUEUED, None, None, None
    release(session, job)
