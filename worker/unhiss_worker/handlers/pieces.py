"""A long recording as pieces that any worker can take.

Its item is claimed twice: to be cut, and, once the pieces have ended, to be joined. In between it holds no worker.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from unhiss.base.errors import InputError
from unhiss.base.progress import part_of
from unhiss.batch.storage import CHANGED, Input
from unhiss.methods.model import Model
from unhiss.pipeline.options import EnhanceOptions
from unhiss.pipeline.pieces import CleanedPieces, PiecePlan
from unhiss.pipeline.splitting import clean_piece
from unhiss_store.items import add_items, recount
from unhiss_store.leases import Outcome
from unhiss_store.tables import LIVE, File, Item, Job, Status, new_id
from unhiss_worker.context import Context

JOINING_SHARE = 0.15  # Of the progress.


def cut(item: Item, source: Input, plan: PiecePlan) -> Outcome:
    shared = {"name": item.name, "file_id": item.file_id, "source": item.source, "size": item.size}
    shared |= {"role": "piece", "parent_id": item.id}
    pieces = [
        shared | {"share": (1 - JOINING_SHARE) / len(plan.pieces), "task": _task(source, PiecePlan(pieces=[each]))}
        for each in plan.pieces
    ]
    values = {"task": _task(source, plan), "attempts": item.attempts}
    return Outcome(item, Status.RUNNING, values, record=lambda session, job: add_items(session, job, pieces))


def _task(source: Input, plan: PiecePlan) -> dict[str, Any]:
    return {"stamp": source.stamp, "plan": plan.model_dump()}


def _plan(item: Item, source: Input) -> PiecePlan:
    assert item.task
    if source.stamp != item.task["stamp"]:
        raise InputError(CHANGED)
    return PiecePlan.model_validate(item.task["plan"])


def clean(context: Context, piece: Item, source: Input, model: Model | None, options: EnhanceOptions) -> Outcome:
    clean_piece(
        source.path,
        _plan(piece, source),
        0,
        path := context.scratch / new_id(),
        model,
        options,
        device=context.device,
        threads=context.threads,
        limits=context.store.settings,
        progress=part_of(context.progress, 0, piece.share or 0),
    )
    source.check_unchanged()
    file = context.keep(path, f"a piece of {piece.name}")
    file.is_piece = True
    return Outcome(piece, Status.SUCCEEDED, {"output_id": file.id}, [file])


def _of(parent: Item) -> ColumnElement[bool]:
    return (Item.job_id == parent.job_id) & (Item.role == "piece") & (Item.parent_id == parent.id)


def pieces_of(context: Context, parent: Item) -> Sequence[Item]:
    with context.store.db.read() as session:
        return session.scalars(select(Item).where(_of(parent)).order_by(Item.id)).all()


def unless_joinable(parent: Item, pieces: Sequence[Item]) -> Outcome | None:
    if any(piece.status in LIVE for piece in pieces):  # A retry has queued it beside them.
        return Outcome(parent, Status.RUNNING, {"attempts": parent.attempts})
    if failed := next((piece for piece in pieces if piece.status != Status.SUCCEEDED), None):
        return Outcome(parent, Status.FAILED, {"error": failed.error, "cause": failed.cause})
    if not all(piece.output_id for piece in pieces):  # A backup can lack one. It is cut anew.
        return Outcome(parent, Status.QUEUED, {"attempts": parent.attempts})
    return None


def to_join(context: Context, parent: Item, source: Input, pieces: Sequence[Item]) -> CleanedPieces:
    def fetch(index: int) -> AbstractContextManager[Path]:
        return context.fetch(pieces[index].output_id)

    return CleanedPieces(_plan(parent, source), fetch)


def with_its_pieces_dropped(context: Context, outcome: Outcome) -> Outcome:
    """Whatever has come of a recording that was cut, unless it is still waiting for them."""
    parent, record = outcome.item, outcome.record
    if parent.role or not parent.task or outcome.status == Status.RUNNING:
        return outcome

    def drop(session: Session, job: Job) -> None:
        gone = session.execute(delete(Item).where(_of(parent)).returning(Item.status, Item.output_id)).all()
        for status, count in Counter(status for status, _ in gone).items():
            recount(job, status, None, count)
        blob_ids = [blob_id for _, blob_id in gone if blob_id]
        session.execute(delete(File).where(File.id.in_(blob_ids)))
        context.superseded_blobs += blob_ids
        if record:
            record(session, job)

    return Outcome(parent, outcome.status, outcome.values | {"task": None}, outcome.rows, drop)
