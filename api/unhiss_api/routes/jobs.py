import base64
import re
from collections.abc import Callable
from itertools import chain

from flask import Response, g, request
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from unhiss.base.errors import UsageError
from unhiss.metrics.report import Mean, Scores, means
from unhiss_api import exports
from unhiss_api.endpoints import endpoint
from unhiss_api.paging import Page, Paging, newest_first, page_of
from unhiss_api.schemas import Counts, Delivery, ItemDetail, ItemView, JobView, Metrics, Summary
from unhiss_api.state import owner, store
from unhiss_api.transfer import as_attachment, begun
from unhiss_store import jobs, submission, workers
from unhiss_store.addresses import refuse_plainly_private
from unhiss_store.errors import NotFoundError
from unhiss_store.job_types import JOB_TYPES, PublicRequest
from unhiss_store.resources import changing, find, remove
from unhiss_store.tables import LIVE, Item, Job, Lease, Status

_MAX_IDEMPOTENCY_KEY = 255


class JobSearch(Paging):
    status: Status | None = None
    type: str | None = Field(None, pattern=r"^[a-z]+$")


class ItemSearch(Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")
    status: Status | None = None


def show_job(session: Session, job: Job) -> JobView:
    done: float = job.succeeded + job.failed
    if job.running:
        done += session.scalar(select(func.sum(Lease.progress)).where(Lease.job_id == job.id)) or 0
    derived = {
        "progress": min(1, done / job.total) if job.total else float(job.status not in LIVE),
        "counts": Counts.model_validate(job),
        "waiting_for": workers.waiting_for(session, job),
        "pool": workers.pool_of(session, job),
        "model": (job.result or {}).get("model"),
        "skipped": job.skipped_names,
        "name": JOB_TYPES[job.type].title(session, job),
        "webhook": job.request.get("webhook") and Delivery(attempts=job.webhook_attempts, outcome=job.webhook_outcome),
    }
    return JobView.model_validate(
        {name: getattr(job, name) for name in JobView.model_fields.keys() - derived} | derived
    )


def show_item(item: Item) -> ItemView:
    return ItemView(
        id=str(item.id),
        name=item.name,
        status=item.status,
        input=item.file_id,
        output=item.output_id,
        noise=item.noise_id,
        seconds=item.seconds,
        attempts=item.attempts,
        error=item.error,
        notes=item.notes or [],
        metrics=Metrics.model_validate(item.metrics) if item.metrics else None,
    )


def wake_workers(job: JobView) -> JobView:
    g.job = job.id  # For the log.
    if job.counts.queued:
        store().dispatcher.wake("gpu" if job.pool == "gpu" else "cpu")
    return job


@endpoint("POST", "/v1/jobs", 202)
def create_job(body: PublicRequest) -> JobView:
    """Start a job.

    With an `Idempotency-Key` header, sending the same request again gives the same job.
    """
    key = request.headers.get("Idempotency-Key")
    if key and (len(key) > _MAX_IDEMPOTENCY_KEY or not key.isprintable()):
        raise UsageError(f"an Idempotency-Key is up to {_MAX_IDEMPOTENCY_KEY} printable characters")
    if body.webhook and not store().settings.allow_private_webhooks:
        refuse_plainly_private(body.webhook.host or "")
    with changing(store(), owner()) as session:
        view = show_job(session, submission.submit(store(), session, owner(), body, key or None))
    return wake_workers(view)


@endpoint("GET", "/v1/jobs")
def list_jobs(query: JobSearch) -> Page[JobView]:
    """List jobs, newest first."""
    conditions = [~Job.transient, *([Job.type == query.type] if query.type else [])]
    conditions += [Job.status == query.status] if query.status else []
    with store().db.read() as session:
        return newest_first(session, Job, query, lambda job: show_job(session, job), *conditions)


@endpoint("GET", "/v1/jobs/{id}")
def read_job(id: str) -> JobView:
    """Get a job's status."""
    with store().db.read() as session:
        return show_job(session, find(session, Job, owner(), id))


@endpoint("DELETE", "/v1/jobs/{id}", 204)
def delete_job(id: str) -> None:
    """Delete a job that has ended, with its outputs. A model that it trained stays."""
    remove(store(), Job, owner(), id)


@endpoint("GET", "/v1/jobs/{id}/items")
def list_items(id: str, query: ItemSearch) -> Page[ItemView]:
    """List a job's files, each with its output, error and scores."""
    conditions = [Item.status == query.status] if query.status else []
    ordered = select(Item).where(Item.job_id == id, Item.id > int(query.cursor or 0), *conditions).order_by(Item.id)
    with store().db.read() as session:
        find(session, Job, owner(), id)
        return page_of(session, ordered, query.limit, show_item)


@endpoint("GET", "/v1/jobs/{id}/items/{item}")
def read_item(id: str, item: str) -> ItemDetail:
    """Get one file of a job, with the outline of its waveform."""
    with store().db.read() as session:
        row = session.get(Item, int(item)) if re.fullmatch(r"[0-9]{1,18}", item) else None
        if not row or row.job_id != find(session, Job, owner(), id).id:
            raise NotFoundError("there is no such item")
        outline = row.outline and {side: list(base64.b64decode(peaks)) for side, peaks in row.outline.items()}
        return ItemDetail.model_validate(dict(show_item(row)) | {"outline": outline})


@endpoint("GET", "/v1/jobs/{id}/archive", media="application/zip")
def download_archive(id: str) -> Response:
    """Download all the outputs so far as a zip."""
    tables_and_plots = (read_job(id).result or {}).get("files", {}).values()
    files = chain(exports.files_by_id(store(), list(tables_and_plots)), exports.output_files(store(), id))
    try:
        content = begun(exports.zipped(store(), files))
    except FileNotFoundError:
        raise NotFoundError("the job's files have been deleted") from None
    return as_attachment(Response(content, mimetype="application/zip"), f"unhiss-{id}.zip")


@endpoint("GET", "/v1/jobs/{id}/metrics.csv", media="text/csv")
def download_metrics(id: str) -> Response:
    """Download the scores, a row for each file."""
    return as_attachment(Response(exports.scores_csv(store(), read_job(id).id), mimetype="text/csv"), "metrics.csv")


@endpoint("GET", "/v1/jobs/{id}/metrics")
def summarise_metrics(id: str) -> Summary:
    """Get the mean of each score. Files without it are left out, and counted."""

    def of(side: str) -> dict[str, Mean]:
        items = (item for batch in exports.batches_of_items(store(), id) for item in batch)
        return means((Scores.model_validate(item.metrics[side]) for item in items if item.metrics), exports.SCORES)

    read_job(id)
    return Summary(input=of("input"), output=of("output"))


def _change(job_id: str, change: Callable[[Session, Job], None], *, to_free_room: bool = False) -> JobView:
    with changing(store(), owner(), to_free_room=to_free_room) as session:
        job = jobs.lock(session, find(session, Job, owner(), job_id).id)
        if not job:  # A job that unpacks a corpus goes when it ends.
            raise NotFoundError("the job has been deleted")
        change(session, job)
        if job.queued:
            submission.check_queue(store(), session, owner(), 0)
        view = show_job(session, job)
    return wake_workers(view)


@endpoint("POST", "/v1/jobs/{id}/cancel")
def cancel_job(id: str) -> JobView:
    """Stop a job. Outputs that are finished stay."""
    return _change(id, jobs.cancel, to_free_room=True)


@endpoint("POST", "/v1/jobs/{id}/retry", 202)
def retry_job(id: str) -> JobView:
    """Run the items that failed or were canceled again."""
    return _change(id, jobs.retry)
