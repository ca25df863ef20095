import base64
import re
from collections.abc import Callable
from itertools import chain
from typing import Literal

from flask import Response, g, request
from pydantic import Field
from sqlalchemy import func, literal, select, tuple_
from sqlalchemy.orm import Session

from unhiss.base.errors import UsageError
from unhiss.base.settings import Settings
from unhiss.batch.names import split_extension
from unhiss.batch.outputs import LABELS
from unhiss.batch.report_table import event_counts
from unhiss.metrics.report import Mean, Scores, means
from unhiss.pipeline.report import Event, Inspection, Report
from unhiss_api import exports
from unhiss_api.endpoints import endpoint
from unhiss_api.paging import Page, Paging, newest_first, page_of
from unhiss_api.schemas import Counts, Delivery, ItemDetail, ItemView, JobStorage, JobView, Metrics, Summary
from unhiss_api.state import owner, store
from unhiss_api.transfer import as_attachment, begun
from unhiss_store import jobs, submission, workers
from unhiss_store.addresses import refuse_plainly_private
from unhiss_store.errors import NotFoundError
from unhiss_store.items import IS_SHOWN, tally
from unhiss_store.job_types import JOB_TYPES, PublicRequest
from unhiss_store.resources import changing, find, remove, remove_job_and_uploads, uploads_of_only
from unhiss_store.tables import ID_PATTERN, LIVE, UNRANKED, File, Item, Job, Lease, Status, Use

_MAX_IDEMPOTENCY_KEY = 255


class JobSearch(Paging):
    status: Status | None = None
    type: str | None = Field(None, pattern=r"^[a-z]+$")
    file: str | None = Field(None, pattern=ID_PATTERN, description="Only jobs that name this file.")


class Deletion(Settings, extra="ignore"):
    uploads: bool = Field(False, description="Also delete the uploads that no other job or corpus uses.")


class ItemSearch(Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}(_-?[0-9]{1,9})?$")
    status: Status | None = None
    sort: Literal["noise"] | None = Field(None, description="The noisiest first, and those not yet measured last.")


def show_job(session: Session, job: Job) -> JobView:
    counts, done, is_listing = tally(session, job)
    total = sum(counts.values())
    done += counts["succeeded"] + counts["failed"]
    if job.running:
        done += session.scalar(select(func.sum(Lease.progress)).where(Lease.job_id == job.id)) or 0
    derived = {
        "progress": min(1, done / total) if total else float(job.status not in LIVE),
        "counts": Counts(total=total, skipped=job.skipped, unchanged=job.unchanged, **counts),
        "listing": is_listing,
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
        source=item.source,
        written=item.written,
        seconds=item.seconds,
        attempts=item.attempts,
        error=item.error,
        cause=item.cause,
        notes=item.notes or [],
        report=Report.model_validate(item.report) if item.report else None,
        event_counts=event_counts(item.report or {}),
        inspection=Inspection.model_validate(item.inspection) if item.inspection else None,
        noisiness=None if item.noise_rank == UNRANKED else -item.noise_rank / 100,
        metrics=Metrics.model_validate(item.metrics) if item.metrics else None,
    )


def wake_workers(job: JobView) -> JobView:
    g.job = job.id  # For the log.
    if job.status in LIVE:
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
    body.try_places(store(), owner())
    with changing(store(), owner()) as session:
        view = show_job(session, submission.submit(store(), session, owner(), body, key or None))
    return wake_workers(view)


@endpoint("GET", "/v1/jobs")
def list_jobs(query: JobSearch) -> Page[JobView]:
    """List jobs, newest first."""
    conditions = [~Job.transient, *([Job.type == query.type] if query.type else [])]
    conditions += [Job.status == query.status] if query.status else []
    conditions += [Job.id.in_(select(Use.job_id).where(Use.resource_id == query.file))] if query.file else []
    with store().db.read() as session:
        return newest_first(session, Job, query, lambda job: show_job(session, job), *conditions)


@endpoint("GET", "/v1/jobs/{id}")
def read_job(id: str) -> JobView:
    """Get a job's status."""
    with store().db.read() as session:
        return show_job(session, find(session, Job, owner(), id))


@endpoint("DELETE", "/v1/jobs/{id}", 204)
def delete_job(id: str, query: Deletion) -> None:
    """Delete a job that has ended, with its outputs. A model that it trained stays, as do files in a location."""
    remove_job_and_uploads(store(), owner(), id) if query.uploads else remove(store(), Job, owner(), id)


@endpoint("GET", "/v1/jobs/{id}/storage")
def read_storage(id: str) -> JobStorage:
    """Learn what deleting a job would free."""
    with store().db.read() as session:
        job = find(session, Job, owner(), id)
        kinds = (File.parent_id == job.id, File.id.in_(uploads_of_only(job.id).correlate(None)))
        results, uploads = (session.scalar(select(func.sum(File.size)).where(kind)) or 0 for kind in kinds)
    return JobStorage(results_bytes=results, uploads_bytes=uploads)


@endpoint("GET", "/v1/jobs/{id}/items")
def list_items(id: str, query: ItemSearch) -> Page[ItemView]:
    """List a job's files, each with its output, error, report and scores."""
    last, _, rank = (query.cursor or "0").partition("_")
    ordered = select(Item).where(Item.job_id == id, IS_SHOWN, *([Item.status == query.status] if query.status else []))
    if query.sort:
        after = tuple_(Item.noise_rank, Item.id) > tuple_(literal(int(rank or -UNRANKED)), literal(int(last)))
        ordered = ordered.where(after).order_by(Item.noise_rank, Item.id)
    else:
        ordered = ordered.where(Item.id > int(last)).order_by(Item.id)
    with store().db.read() as session:
        find(session, Job, owner(), id)
        cursor = (lambda item: f"{item.id}_{item.noise_rank}") if query.sort else None
        return page_of(session, ordered, query.limit, show_item, cursor)


@endpoint("GET", "/v1/jobs/{id}/items/{item}")
def read_item(id: str, item: str) -> ItemDetail:
    """Get one file of a job, with its report's events and the outline of its waveform."""
    with store().db.read() as session:
        wanted = select(Item).where(Item.job_id == find(session, Job, owner(), id).id, IS_SHOWN)
        row = session.scalar(wanted.where(Item.id == int(item))) if re.fullmatch(r"[0-9]{1,18}", item) else None
        if not row:
            raise NotFoundError("there is no such item")
        outline = row.outline and {side: list(base64.b64decode(peaks)) for side, peaks in row.outline.items()}
        view = ItemDetail.model_validate(dict(show_item(row)) | {"outline": outline})
        if view.report:
            view.report.events = [Event.model_validate(each) for each in row.events or ()]
        return view


@endpoint("GET", "/v1/jobs/{id}/items/{item}/labels", media="text/plain")
def download_labels(id: str, item: str) -> Response:
    """Download what was kept and repaired in one file, as a label track for Audacity."""
    found = read_item(id, item)
    if not found.report:
        raise NotFoundError("the item has no report")
    return as_attachment(
        Response(found.report.labels(), mimetype="text/plain"), split_extension(found.name)[0] + LABELS
    )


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
    """Download the scores and reports, or the inspections, with a row for each file."""
    job = read_job(id)
    rows = exports.table_csv(store(), job.id, JOB_TYPES[job.type].TABLE)
    return as_attachment(Response(rows, mimetype="text/csv"), "metrics.csv")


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
