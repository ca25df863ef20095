"""Claiming items, holding them, and recording what came of them."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from unhiss_store import jobs, totals, turns
from unhiss_store.items import move, recount
from unhiss_store.store import Store
from unhiss_store.tables import Item, Job, Lease, Now, Owned, Status, Worker, new_id

log = logging.getLogger(__name__)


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
    work_seconds: float = 0


def could_claim(session: Session, worker_id: str) -> bool:
    worker = session.get(Worker, worker_id)
    return bool(worker and turns.next_job(session, worker))


def claim(store: Store, worker_id: str) -> Claim | None:
    """Lease a group of items from the job whose turn it is."""
    while True:
        with store.db.write() as session:
            worker = session.get(Worker, worker_id, with_for_update=True)
            if not (worker and (choice := turns.next_job(session, worker))):
                return None
            job = jobs.lock(session, choice.job_id)
            if not (job and job.queued):
                continue  # Another worker took the rest.
            items, lease_id = turns.next_items(session, job), new_id()
            chosen = Item.id.in_([item.id for item in items])
            move(session, job, Status.QUEUED, Status.RUNNING, chosen, lease_id=lease_id, attempts=Item.attempts + 1)
            now = session.scalars(select(Now())).one()
            job.status, job.started_at = Status.RUNNING, job.started_at or now
            turns.take_turn(session, job, now)
            lease = Lease(id=lease_id, job_id=job.id, worker_id=worker_id, pid=os.getpid())
            lease.is_long, lease.expires_at = choice.in_spare_place, now + store.settings.lease_seconds
            session.add(lease)
            sharers = max(choice.running + 1, worker.slots if job.queued else 1)
            return Claim(lease_id, job, items, worker.pool, max(1, worker.cores // sharers))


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
        return max(1, worker.cores // session.scalars(select(func.count()).where(Lease.worker_id == worker.id)).one())


def held_job(session: Session, job_id: str, lease_id: str) -> Job | None:
    """The locked job, if the lease still stands."""
    job = jobs.lock(session, job_id)
    return job if job and session.get(Lease, lease_id, with_for_update=True) else None


def record_outcomes(
    store: Store, claim: Claim, outcomes: Sequence[Outcome], *, last: bool, from_reserve: bool = False
) -> bool:
    """Record outcomes, unless the lease has gone. With `last`, give it up and queue any other items again."""
    with store.db.write(to_free_room=from_reserve) as session:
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
        amounts = _amounts(job, outcomes)
        jobs.settle(session, job)
        totals.add(session, amounts)
    return True


def _amounts(job: Job, outcomes: Sequence[Outcome]) -> dict[tuple[totals.Figure, str], float]:
    amounts: dict[tuple[totals.Figure, str], float] = defaultdict(float)
    for outcome in outcomes:
        amounts["work_seconds", job.type] += outcome.work_seconds
        if outcome.item.role != "piece":  # Its parent counts.
            amounts["audio_seconds", job.type] += outcome.values.get("seconds") or 0
            if outcome.status == Status.FAILED:
                amounts["failures", outcome.values["cause"]] += 1
    return amounts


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
                doomed = held & (Item.losses + 1 >= limit)
                files = select(func.count()).where(doomed, Item.role.is_distinct_from("piece"))
                failures = session.scalars(files).one()
                move(session, job, Status.RUNNING, Status.FAILED, doomed, error=message, cause="worker_lost")
                move(session, job, Status.RUNNING, Status.QUEUED, held, losses=Item.losses + 1)
                jobs.settle(session, job)
                totals.add(session, {("failures", "worker_lost"): failures})


def forget_workers(session: Session) -> None:
    """For a restored database, whose workers are elsewhere. Their items are queued again, with no loss counted."""
    for job in session.scalars(select(Job).where(Job.running > 0)).all():
        move(session, job, Status.RUNNING, Status.QUEUED)
    session.execute(delete(Lease))
    session.execute(delete(Worker))
