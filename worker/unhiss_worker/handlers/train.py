"""Training a model, from the job's last checkpoint if it has one."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from unhiss.errors import InputError
from unhiss.sources import Source
from unhiss.training.run import TrainingProgress
from unhiss.training.trainer import train_on_sources
from unhiss_store import leases
from unhiss_store.leases import Outcome
from unhiss_store.requests import TrainRequest
from unhiss_store.resources import check_room
from unhiss_store.submission import training_plan
from unhiss_store.tables import Corpus, Entry, Item, Job, Status, StoredModel, new_id
from unhiss_worker.context import Context, StoppedError

_CURVE_POINTS = 200


def corpus_sources(context: Context, corpus_id: str) -> Iterator[Source]:
    """Each file is on the local disk only until the next is asked for."""
    with context.store.db.read() as session:
        entries = session.scalars(select(Entry).where(Entry.corpus_id == corpus_id).order_by(Entry.position)).all()
    if not entries:
        raise InputError(f"corpus {corpus_id} has been deleted")
    for entry in entries:
        with context.fetch(entry.file_id) as path:
            yield Source(path, entry.name)


def restore_checkpoint(context: Context) -> Path:
    path = context.scratch / "checkpoint"
    if context.job.checkpoint_id:
        with context.fetch(context.job.checkpoint_id) as stored:
            shutil.copyfile(stored, path)
    return path


def store_checkpoint(context: Context, path: Path) -> None:
    """Make `path` the job's checkpoint in place of the last one."""
    store, new = context.store, new_id()
    store.blobs.put(new, Path(shutil.copyfile(path, context.scratch / new)))
    with store.db.write() as session:
        job = leases.held_job(session, context.job.id, context.claim.lease_id)
        unused: str | None = new
        if job:
            unused, job.checkpoint_id = job.checkpoint_id, new
            # It is getting somewhere, so earlier crashes were not its doing.
            session.execute(update(Item).where(Item.job_id == job.id).values(losses=0))
    store.blobs.delete([unused] if unused else [])
    if not job:
        raise StoppedError


def train_model(context: Context, item: Item, request: TrainRequest) -> Outcome:
    store, owner = context.store, context.job.owner
    with store.db.read() as session:
        plan, noise = training_plan(session, owner, request), session.get(Corpus, request.noise)
    checkpoint = restore_checkpoint(context)
    curve: list[dict[str, Any]] = (context.job.detail or {}).get("curve", [])

    def report(progress: TrainingProgress) -> None:
        nonlocal curve
        if progress.loss is not None and progress.step is not None:
            point = {"step": progress.step, "loss": progress.loss, "validation_loss": progress.validation_loss}
            curve = [each for each in curve if each["step"] < progress.step]  # A resumed run takes steps again.
            if progress.validation_loss is not None or len(curve) < progress.fraction * _CURVE_POINTS:
                curve = [*curve, point]
        if progress.checkpointed:
            store_checkpoint(context, checkpoint)
        context.progress(0.99 * progress.fraction, {"stage": progress.stage, "curve": curve})

    model = train_on_sources(
        plan,
        corpus_sources(context, request.speech) if request.speech else None,
        corpus_sources(context, request.noise),
        context.model(request.start_from) if request.start_from else None,
        checkpoint,
        device=context.device,
        report=report,
        limits=store.settings,
    )
    path = context.scratch / "model"
    model.save(path)
    name = request.name or (f"{request.method} for {noise.name}" if noise else request.method)
    row = StoredModel(id=new_id(), owner=owner, name=name, size=path.stat().st_size, header=model.header.model_dump())
    with store.db.read() as session:
        check_room(store, session, owner, row.size)
    store.blobs.put(row.id, path)
    context.unrecorded_blobs.append(row.id)

    def record(_: Session, job: Job) -> None:
        if job.checkpoint_id:
            context.superseded_blobs.append(job.checkpoint_id)
        job.result, job.detail, job.checkpoint_id = {"model": row.id}, {"stage": "done", "curve": curve}, None

    return Outcome(item, Status.SUCCEEDED, {"notes": model.header.notes}, [row], record)
