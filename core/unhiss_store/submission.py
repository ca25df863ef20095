"""Turning requests into jobs and corpora, in a session from `resources.changing`."""

import hashlib
from collections.abc import Mapping, Sequence

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from unhiss.base.errors import UsageError
from unhiss.batch.names import UniqueNames, longer_stems
from unhiss_store import jobs
from unhiss_store.errors import ConflictError, QuotaError
from unhiss_store.items import add_items
from unhiss_store.job_types.base import JobRequest, Resources
from unhiss_store.job_types.unpack import UnpackRequest
from unhiss_store.resources import find_all, model_header
from unhiss_store.store import Store
from unhiss_store.tables import LIVE, Corpus, Entry, File, Job, Status, Use, new_id


def check_queue(store: Store, session: Session, owner: str, more: int) -> None:
    unfinished = select(func.sum(Job.queued + Job.running)).where(Job.status.in_(LIVE), Job.owner == owner)
    if (session.scalar(unfinished) or 0) + more > store.settings.max_owner_queued:
        raise QuotaError(f"this would pass your limit of {store.settings.max_owner_queued:,} unfinished items")


def submit(store: Store, session: Session, owner: str, request: JobRequest, idempotency_key: str | None = None) -> Job:
    """Wake its pool after the commit. A key that was used before gives the job of that time."""
    digest = hashlib.sha256(request.model_dump_json().encode()).hexdigest()
    same_key = select(Job).where(Job.owner == owner, Job.idempotency_key == idempotency_key)
    if idempotency_key and (earlier := session.scalar(same_key)):
        if earlier.request_digest != digest:
            raise ConflictError("this Idempotency-Key was used for a different request")
        return earlier

    named = _find_named(session, owner, request)
    request.check(named)
    check_queue(store, session, owner, request.count_items(named))

    job = Job(id=new_id(), owner=owner, type=request.type_name(), request=request.to_store(), pool=request.pool)
    job.is_long, job.trains_network, job.transient = request.IS_LONG, request.trains_network(), request.is_transient()
    job.is_preview, job.has_helpers, job.unchanged = request.is_preview(), False, 0
    job.idempotency_key, job.request_digest = idempotency_key, digest
    session.add(job)
    session.flush()
    if used := {*named.files, *named.corpora, *named.models}:
        session.execute(insert(Use), [{"job_id": job.id, "resource_id": each} for each in used])
    add_items(session, job, request.listed_items(named))
    jobs.release(session, job)
    return job


def _find_named(session: Session, owner: str, request: JobRequest) -> Resources:
    files = find_all(session, File, owner, request.files())
    corpora = find_all(session, Corpus, owner, request.corpora())
    for corpus_id, kinds in request.corpora().items():
        if corpora[corpus_id].kind not in kinds:
            raise UsageError(f"corpus {corpus_id} holds {corpora[corpus_id].kind}, where {kinds[0]} is needed")
    return Resources(files, corpora, {name: model_header(session, owner, name) for name in request.models()})


def create_corpus(store: Store, session: Session, owner: str, name: str, kind: str, file_ids: Sequence[str]) -> Corpus:
    """With archives among its files, it waits for a cpu worker."""
    files = find_all(session, File, owner, file_ids)
    ordered = [files[each] for each in dict.fromkeys(file_ids)]
    needs_unpacking = any(file.is_archive for file in ordered)
    status = Status.QUEUED if needs_unpacking else Status.SUCCEEDED
    session.add(corpus := Corpus(owner=owner, name=name, kind=kind, status=status))
    session.flush()
    if needs_unpacking:
        submit(store, session, owner, UnpackRequest(type="unpack", corpus=corpus.id, uploads=[f.id for f in ordered]))
    else:
        fill_corpus(session, corpus, ordered, {})
    return corpus


def fill_corpus(session: Session, corpus: Corpus, files: Sequence[File], problems: Mapping[str, str]) -> None:
    """`problems` are by the id of the file that stands in for one that could not be unpacked."""
    names = list(map(UniqueNames().take, (file.name for file in files)))
    stems = longer_stems(names)
    entries = [
        {"corpus_id": corpus.id, "position": position, "name": name, "stem": stems.get(name), "file_id": file.id}
        | {"problem": problems.get(file.id)}
        for position, (name, file) in enumerate(zip(names, files, strict=True))
    ]
    session.execute(insert(Entry).execution_options(render_nulls=True), entries)
    corpus.file_count = len(entries)
