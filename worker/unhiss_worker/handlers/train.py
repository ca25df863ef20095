"""Training a model, from the job's last checkpoint if it has one."""

from typing import Any

from sqlalchemy.orm import Session

from unhiss.training.run import TrainingProgress
from unhiss_store.job_types.train import TrainRequest
from unhiss_store.leases import Outcome
from unhiss_store.resources import check_room
from unhiss_store.tables import Corpus, Item, Job, Status, StoredModel, new_id
from unhiss_worker.checkpoints import drop_checkpoint, restore_checkpoint, store_checkpoint
from unhiss_worker.context import Context

_CURVE_POINTS = 200


def train_model(context: Context, item: Item, request: TrainRequest) -> Outcome:
    from unhiss.training.trainer import train_on_sources  # Slow to load, and most workers only clean.

    store, owner = context.store, context.job.owner
    with store.db.read() as session:
        noise = session.get(Corpus, request.noise or request.recordings or request.noisy)
    start = context.model(start_name) if (start_name := request.start()) else None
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
        request.plan(start.header if start else None),
        {role: context.sources(corpus) for role, corpus in request.roles().items()},
        start,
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
    store.blobs.put(row.id, path, context.tick)
    context.unrecorded_blobs.append(row.id)

    def record(_: Session, job: Job) -> None:
        job.result, job.detail = {"model": row.id}, {"stage": "done", "curve": curve}
        drop_checkpoint(context, job)

    return Outcome(item, Status.SUCCEEDED, {"notes": model.header.notes}, [row], record)
