"""Claiming items, holding them, and recording what came of them."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from unhiss_store import jobs
from unhiss_store.items import move, recount
from unhiss_store.store import Store
from unhiss_store.tables import Item, Job, Lease, Now, Owned, Status, Worker, new_id
from unhiss_store.workers import has_work_for

log = logging.getLogger(__name__)

# A group takes about a second, which is all that another job has to wait for its turn.
_GROUP_ITEMS = 32
_GROUP_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Claim:
    lease_id: str
    job: Job
    items: Sequence[Item]
    pool: str
    threads: int


@dataclass
class Outcome:
    """What came of one item."""

    item: Item
    status: Status | None
    """None removes the item: it was an archive that `record` replaces by its files, or no recording at all."""
    values: dict[str, Any] = field(default_factory=dict)
    rows: list[Owned] = field(default_factory=list)
    """New files and models, whose blobs are stored already."""
    record: Callable[[Session, Job], None] | None = None
    """Further changes, made in the same transaction."""


def _room(session: Session, worker: Worker) -> tuple[list[bool], int]:
    """The kinds of job, long or not, that the worker has room for, and how many it is running.

    Training gets one place beside the slots, so that it never holds up a short job.
    """
    held = session.scalars(select(Lease.is_long).where(Lease.worker_id == worker.id)).all()
    limits = {False: worker.slots, True: 1}
    return [kind for kind, limit in limits.items() if held.count(kind) < limit and not worker.stopping], len(held)


def _next_job(session: Session, worker: Worker) -> tuple[str | None, int]:
    kinds, running = _room(session, worker)
    turn = select(Job.id).where(has_work_for(worker), Job.is_long.in_(kinds)).order_by(Job.claimed_at, Job.id)
    return session.scalar(turn.limit(1)), running


def could_claim(session: Session, worker_id: str) -> bool:
    worker = session.get(Worker, worker_id)
    return bool(worker and _next_job(session, worker)[0])


def claim(store: Store, worker_id: str) -> Claim | None:
    """Lease a group of items from the job whose turn it is."""
    while True:
        with store.db.write() as session:
            worker = session.get(Worker, worker_id, with_for_update=True)
            job_id, running = _next_job(session, worker) if worker else (None, 0)
            if not (worker and job_id):
                return None
            job = jobs.lock(session, job_id)
            if not (job and job.queued):
                continue  # Another worker took the rest.
            items, lease_id = _group(session, job), new_id()
            chosen = Item.id.in_([item.id for item in items])
            move(session, job, Status.QUEUED, Status.RUNNING, chosen, lease_id=lease_id, attempts=Item.attempts + 1)
            now = session.scalars(select(Now())).one()
            job.status, job.claimed_at, job.started_at = Status.RUNNING, now, job.started_at or now
            lease = Lease(id=lease_id, job_id=job.id, worker_id=worker_id, pid=os.getpid(), is_long=job.is_long)
            lease.expires_at = now + store.settings.lease_seconds
            session.add(lease)
            sharers = max(running + 1, worker.slots if job.queued else 1)
            return Claim(lease_id, job, items, worker.pool, max(1, worker.cores // sharers))


def _group(session: Session, job: Job) -> list[Item]:
    slots = session.scalar(select(func.sum(Worker.slots)).where(Worker.expires_at > Now())) or 1
    share = min(_GROUP_ITEMS, -(-job.queued // (2 * slots)))
    waiting = select(Item).where(Item.job_id == job.id, Item.status == Status.QUEUED).order_by(Item.id)
    first, *rest = session.scalars(waiting.limit(share))
    group, size = [first], first.size
    for item in rest:
        size += item.size
        # After a loss, items go alone, so that a file that kills its worker takes no other with it.
        if first.losses or item.losses or size > _GROUP_BYTES:
            break
        group.append(item)
    return group


def renew(store: Store, claim: Claim, progress: float, detail: dict[str, Any] | None) -> int:
    """Extend the lease. Returns the threads that the work may use, or 0 if it is to stop."""
    with store.db.write() as session:
        job = jobs.lock(session, claim.job.id) if detail else None
        lease = session.get(Lease, claim.lease_id, with_for_update=True)
        worker = lease and session.get(Worker, lease.worker_id)
        if not (lease and worker) or worker.stopping:
            return 0
        lease.expires_at, lease.progress = Now() + store.settings.lease_seconds, progress
        if job:
            job.detail = detail
        return max(1, worker.cores // _room(session, worker)[1])


def held_job(session: Session, job_id: str, lease_id: str) -> Job | None:
    """The locked job, if the lease still stands."""
    job = jobs.lock(session, job_id)
    return job if job and session.get(Lease, lease_id, with_for_update=True) else None


def record_outcomes(store: Store, claim: Claim, outcomes: Sequence[Outcome], *, last: bool) -> bool:
    """Record outcomes, unless the lease has gone. With `last`, give it up and queue any other items again."""
    with store.db.write() as session:
        if not (job := held_job(session, claim.job.id, claim.lease_id)):
            return False
        session.add_all(row for outcome in outcomes for row in outcome.rows)
        session.flush()
        changes = [{"id": o.item.id, "status": o.status, "lease_id": None} | o.values for o in outcomes if o.status]
        if changes:
            session.execute(update(Item), changes)
        for outcome in outcomes:
            recount(job, Status.RUNNING, outcome.status, 1)
            if not outcome.status:
                session.execute(delete(Item).where(Item.id == outcome.item.id))
            if outcome.record:
                outcome.record(session, job)
        if last:
            move(session, job, Status.RUNNING, Status.QUEUED, Item.lease_id == claim.lease_id)
            session.execute(delete(Lease).where(Lease.id == claim.lease_id))
        else:
            session.execute(update(Lease).where(Lease.id == claim.lease_id).values(progress=0))
        jobs.settle(session, job)
    return True


def take_back(store: Store, which: ColumnElement[bool]) -> None:
    """End the leases of workers that have vanished. An item that has seen too many of them vanish fails."""
    with store.db.read() as session:
        lost = session.execute(select(Lease.id, Lease.job_id).where(which)).all()
    limit = store.settings.max_attempts
    error = f"its worker crashed, hung or ran out of memory {limit} times"
    for lease_id, job_id in lost:
        with store.db.write() as session:
            job = jobs.lock(session, job_id)
            if job and session.scalar(delete(Lease).where(Lease.id == lease_id, which).returning(Lease.id)):
                log.warning("a worker vanished; taking its work back", extra={"job": job_id})
                held, message = Item.lease_id == lease_id, Item.name + f": {error}"
                move(session, job, Status.RUNNING, Status.FAILED, held, Item.losses + 1 >= limit, error=message)
                move(session, job, Status.RUNNING, Status.QUEUED, held, losses=Item.losses + 1)
                jobs.settle(session, job)


def forget_workers(session: Session) -> None:
    """For a restored database, whose workers are elsewhere. Their items are queued again, with no loss counted."""
    for job in session.scalars(select(Job).where(Job.running > 0)).all():
        move(session, job, Status.RUNNING, Status.QUEUED)
    session.execute(delete(Lease))
    session.execute(delete(Worker))
