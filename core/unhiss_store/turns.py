"""Whose turn it is.

Owners take turns, and then each owner's jobs do. Beside its slots a worker has one spare place. Training runs there,
and while there is none, so does work that someone is waiting for.
"""

from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, func, or_, select
from sqlalchemy.orm import Session

from unhiss_store.database import insert_or_update
from unhiss_store.tables import Item, Job, Lease, Now, Status, Turn, Worker
from unhiss_store.workers import has_work_for

# A group takes about a second, which is all that another job has to wait for its turn.
_GROUP_ITEMS = 32
_GROUP_BYTES = 4 * 2**20
_PATIENCE_SECONDS = 2

_HELD = select(Job.owner, func.count().label("slots")).join(Lease).where(~Job.is_long).group_by(Job.owner).subquery()
_NEXT_SIZE = select(Item.size).where(Item.job_id == Job.id, Item.status == Status.QUEUED).order_by(Item.id).limit(1)
_BY_TURN = (
    select(Job.id, Job.is_long)
    .outerjoin(_HELD, _HELD.c.owner == Job.owner)
    .outerjoin(Turn, Turn.owner == Job.owner)
    .limit(1)
)
_ORDER = (
    func.coalesce(_HELD.c.slots, 0),
    func.coalesce(Turn.taken_at, 0),
    Job.is_preview.desc(),
    Job.claimed_at,
    Job.id,
)


class Choice(NamedTuple):
    job_id: str
    in_spare_place: bool
    running: int
    """What the worker has under way already."""


def next_job(session: Session, worker: Worker) -> Choice | None:
    held = session.execute(select(Lease.is_long, Now() - Lease.created_at).where(Lease.worker_id == worker.id)).all()
    ages = [age for in_spare_place, age in held if not in_spare_place]
    has_slot, has_spare = len(ages) < worker.slots, len(ages) == len(held)
    if worker.stopping or not (has_slot or has_spare):
        return None
    query = _BY_TURN.where(has_work_for(worker))
    if not has_slot:
        fits: ColumnElement[bool] = or_(Job.is_long, Job.is_preview)
        if min(ages) > _PATIENCE_SECONDS:  # Not all work can be cut short: joining a long MP3 takes minutes.
            fits = or_(fits, and_(Job.running == 0, _NEXT_SIZE.scalar_subquery() <= _GROUP_BYTES))
        query = query.where(fits).order_by(Job.is_long.desc())
    elif not has_spare:
        query = query.where(~Job.is_long)
    found = session.execute(query.order_by(*_ORDER)).first()
    return found and Choice(found.id, found.is_long or not has_slot, len(held))


def take_turn(session: Session, job: Job, now: float) -> None:
    job.claimed_at = now
    new = insert_or_update(session, Turn).values(owner=job.owner, taken_at=now)
    session.execute(new.on_conflict_do_update(index_elements=[Turn.owner], set_={"taken_at": now}))


def next_items(session: Session, job: Job) -> list[Item]:
    """A file that has been cut in pieces is finished before the next is begun."""
    waiting = select(Item).where(Item.job_id == job.id, Item.status == Status.QUEUED).order_by(Item.id)
    if job.has_helpers and (piece := session.scalar(waiting.where(Item.role == "piece").limit(1))):
        return [piece]
    slots = session.scalar(select(func.sum(Worker.slots)).where(Worker.expires_at > Now())) or 1
    share = min(_GROUP_ITEMS, -(-job.queued // (2 * slots)))
    first, *rest = session.scalars(waiting.limit(share))
    group, size = [first], first.size
    for item in rest:
        size += item.size
        # After a loss, items go alone, so that a file that kills its worker takes no other with it.
        if any(each.losses or each.role or each.task for each in (first, item)) or size > _GROUP_BYTES:
            break
        group.append(item)
    return group
