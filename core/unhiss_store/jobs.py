"""The states of jobs. Each change locks the job's row first."""

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from unhiss.methods.catalogue import bundled_headers
from unhiss_store.errors import ConflictError
from unhiss_store.items import move, requeue_parents, tally
from unhiss_store.job_types import JOB_TYPES
from unhiss_store.tables import LIVE, Corpus, File, Item, Job, Lease, Now, Status, StoredModel, Use


def lock(session: Session, job_id: str) -> Job | None:
    return session.get(Job, job_id, with_for_update={"key_share": True}, populate_existing=True)


def settle(session: Session, job: Job) -> None:
    """End the job if none of its items is left."""
    if job.has_helpers and job.running:
        requeue_parents(session, job)
    if job.queued or job.running or job.status not in LIVE or not job.released:
        return
    counts = tally(session, job).counts
    total, failed, any_done = sum(counts.values()), counts["failed"], counts["succeeded"] or job.unchanged
    if any_done and not failed:
        _end(session, job, Status.SUCCEEDED)
    elif not total:
        _end(session, job, Status.FAILED, "the input holds no recordings")
    else:
        failures = select(Item.error).where(Item.job_id == job.id, Item.status == Status.FAILED).order_by(Item.id)
        first = session.scalar(failures.limit(1))
        error = first if total == 1 else f"{failed} of {total} files failed; the first: {first}"
        _end(session, job, Status.PARTIAL if any_done else Status.FAILED, error)


def _end(session: Session, job: Job, status: Status, error: str | None = None) -> None:
    job.status, job.error = status, error
    job.finished_at = session.scalar(select(Now()))
    if job.request.get("webhook"):
        job.webhook_due_at, job.webhook_attempts, job.webhook_outcome = job.finished_at, 0, None
    JOB_TYPES[job.type].on_end(session, job)


def release(session: Session, job: Job) -> None:
    """Give a job its items, unless a corpus that it names is still being unpacked."""
    corpora = session.scalars(select(Corpus).join(Use, Use.resource_id == Corpus.id).where(Use.job_id == job.id)).all()
    if job.released or job.status not in LIVE or any(corpus.status in LIVE for corpus in corpora):
        return
    if broken := next((corpus for corpus in corpora if corpus.status != Status.SUCCEEDED), None):
        _end(session, job, Status.FAILED, f"corpus {broken.name}: {broken.error}")
        return
    job.released = True
    JOB_TYPES[job.type].on_release(session, job, corpora)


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
    if not job.released and (gone := _first_deleted(session, job)):
        raise ConflictError(f"the job names {gone}, which has been deleted")
    for status in (Status.FAILED, Status.CANCELED):
        move(session, job, status, Status.QUEUED, error=None, cause=None, losses=0)
    job.status, job.error, job.finished_at, job.webhook_due_at = Status.QUEUED, None, None, None
    release(session, job)


def _first_deleted(session: Session, job: Job) -> str | None:
    """Of the files, corpora and models that the job names."""
    gone = (~exists().where(table.id == Use.resource_id) for table in (File, Corpus, StoredModel))
    named = select(Use.resource_id).where(Use.job_id == job.id, Use.resource_id.not_in(bundled_headers()))
    return session.scalar(named.where(*gone).limit(1))
