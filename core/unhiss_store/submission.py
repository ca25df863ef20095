"""Turning requests into jobs and corpora."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from unhiss.base.errors import UsageError
from unhiss.batch.archives import unused_name
from unhiss.methods.table import check_has_speech_dictionary, find_method
from unhiss.training.plan import TrainingPlan, plan_training
from unhiss_store import jobs
from unhiss_store.errors import ConflictError, QuotaError
from unhiss_store.requests import AnyRequest, EnhanceRequest, ExperimentRequest, TrainRequest, UnpackRequest
from unhiss_store.resources import find_all, model_header
from unhiss_store.store import Store
from unhiss_store.tables import LIVE, Corpus, Entry, File, Job, Owner, Status, Use, new_id


def training_plan(session: Session, owner: str, request: TrainRequest) -> TrainingPlan:
    return plan_training(
        request.method,
        request.settings,
        sample_rate=request.sample_rate,
        seed=request.seed,
        minutes=request.minutes,
        start=model_header(session, owner, request.start_from) if request.start_from else None,
        has_speech=request.speech is not None,
    )


def check_queue(store: Store, session: Session, owner: str, more: int) -> None:
    unfinished = select(func.sum(Job.queued + Job.running)).where(Job.status.in_(LIVE), Job.owner == owner)
    if (session.scalar(unfinished) or 0) + more > store.settings.max_owner_queued:
        raise QuotaError(f"this would pass your limit of {store.settings.max_owner_queued:,} unfinished items")


def submit(store: Store, session: Session, owner: str, request: AnyRequest, idempotency_key: str | None = None) -> Job:
    """Wake its pool after the commit. A key that was used before gives the job of that time."""
    session.get(Owner, owner, with_for_update={"key_share": True})  # One submission of an owner at a time.
    digest = hashlib.sha256(request.model_dump_json().encode()).hexdigest()
    same_key = select(Job).where(Job.owner == owner, Job.idempotency_key == idempotency_key)
    if idempotency_key and (earlier := session.scalar(same_key)):
        if earlier.request_digest != digest:
            raise ConflictError("this Idempotency-Key was used for a different request")
        return earlier

    methods = []
    if isinstance(request, TrainRequest):
        methods = [training_plan(session, owner, request).method]
    elif isinstance(request, ExperimentRequest):
        methods = [find_method(system.method) for system in request.systems if system.method]
    files = find_all(session, File, owner, request.files(), hold=True)
    corpora = find_all(session, Corpus, owner, request.corpora(), hold=True)
    for corpus_id, kinds in request.corpora().items():
        if corpora[corpus_id].kind not in kinds:
            raise UsageError(f"corpus {corpus_id} holds {corpora[corpus_id].kind}, where {kinds[0]} is needed")
    headers = [model_header(session, owner, name) for name in request.models()]

    items = []
    if isinstance(request, EnhanceRequest):
        if headers and (request.noise or request.noise_from):
            check_has_speech_dictionary(headers[0].method)
        for each in request.inputs or ():
            file = files[each.file]
            if each.reference and (file.is_archive or files[each.reference].is_archive):
                raise UsageError("a reference goes with a single recording, not with an archive")
            items.append(jobs.item_for(file, may_skip=each.skip_if_not_audio) | {"reference_id": each.reference})
        check_queue(store, session, owner, len(items) + sum(corpus.file_count for corpus in corpora.values()))
    else:
        check_queue(store, session, owner, 1)

    stored = request.model_dump(mode="json", exclude_none=True, exclude={"inputs"})
    job = Job(id=new_id(), owner=owner, type=request.type, request=stored, pool=request.pool)
    job.is_long, job.prefers_gpu = request.type in ("train", "experiment"), any(method.neural for method in methods)
    job.transient = request.type == "unpack" or (isinstance(request, EnhanceRequest) and request.transient)
    job.idempotency_key, job.request_digest = idempotency_key, digest
    session.add(job)
    session.flush()
    if used := {*files, *corpora, *request.models()}:
        session.execute(insert(Use), [{"job_id": job.id, "resource_id": each} for each in used])
    jobs.add_items(session, job, items)
    jobs.release(session, job)
    return job


def create_corpus(store: Store, session: Session, owner: str, name: str, kind: str, file_ids: Sequence[str]) -> Corpus:
    """With archives among its files, it waits for a cpu worker."""
    files = find_all(session, File, owner, file_ids, hold=True)
    ordered = [files[each] for each in dict.fromkeys(file_ids)]
    needs_unpacking = any(file.is_archive for file in ordered)
    status = Status.QUEUED if needs_unpacking else Status.SUCCEEDED
    session.add(corpus := Corpus(owner=owner, name=name, kind=kind, status=status))
    session.flush()
    if needs_unpacking:
        submit(store, session, owner, UnpackRequest(type="unpack", corpus=corpus.id, uploads=[f.id for f in ordered]))
    else:
        fill_corpus(session, corpus, ordered)
    return corpus


def fill_corpus(session: Session, corpus: Corpus, files: Sequence[File]) -> None:
    taken: set[str] = set()
    entries = [
        {"corpus_id": corpus.id, "position": position, "name": unused_name(file.name, taken), "file_id": file.id}
        for position, file in enumerate(files)
    ]
    session.execute(insert(Entry), entries)
    corpus.file_count = len(entries)
