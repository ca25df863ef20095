"""The state of a long job, kept among the blobs so that any worker can carry on."""

import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import update

from unhiss_store import leases
from unhiss_store.tables import Item, Job, new_id
from unhiss_worker.context import Context, StoppedError


def restore_checkpoint(context: Context) -> Path:
    """The file is there only if the job has a checkpoint. One that was lost costs time, and not the job."""
    path = context.scratch / "checkpoint"
    if blob_id := context.job.checkpoint_id:
        with suppress(FileNotFoundError), context.store.blobs.local(blob_id, context.scratch, context.tick) as stored:
            shutil.copyfile(stored, path)
    return path


def store_checkpoint(context: Context, path: Path) -> None:
    """Make `path` the job's checkpoint in place of the last one."""
    store, new = context.store, new_id()
    store.blobs.put(new, Path(shutil.copyfile(path, context.scratch / new)), context.tick)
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


def drop_checkpoint(context: Context, job: Job) -> None:
    """For the transaction that records the job's result."""
    context.superseded_blobs += [job.checkpoint_id] if job.checkpoint_id else []
    job.checkpoint_id = None
