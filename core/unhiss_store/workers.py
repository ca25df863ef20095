"""The workers that are alive, and which pool a job goes to."""

from sqlalchemy import ColumnElement, and_, exists, or_, select
from sqlalchemy.orm import Session

from unhiss_store.requests import Pool
from unhiss_store.tables import LIVE, Job, Now, Worker

_ALIVE = and_(Worker.expires_at > Now(), ~Worker.stopping)
_GPU_ALIVE = exists().where(Worker.pool == "gpu", _ALIVE).correlate(None)


def alive(session: Session) -> list[Worker]:
    return list(session.scalars(select(Worker).where(_ALIVE).order_by(Worker.id)))


def has_work_for(pool: str) -> ColumnElement[bool]:
    """Jobs with items that this pool should take. The choice is made anew at each claim, so it follows the workers."""
    for_gpu = and_(Job.prefers_gpu, _GPU_ALIVE)
    by_default = and_(Job.pool.is_(None), for_gpu if pool == "gpu" else ~for_gpu)
    return and_(Job.status.in_(LIVE), Job.queued > 0, or_(Job.pool == pool, by_default))


def pool_of(session: Session, job: Job) -> Pool:
    on_gpu = job.pool == "gpu" or (job.pool is None and job.prefers_gpu and session.scalar(select(_GPU_ALIVE)))
    return "gpu" if on_gpu else "cpu"


def waiting_for(session: Session, job: Job) -> str | None:
    if job.status not in LIVE or job.running:
        return None
    if not job.released:
        return "a corpus to be unpacked"
    pool = pool_of(session, job)
    staffed = session.scalar(select(exists().where(Worker.pool == pool, _ALIVE)))
    return f"a {pool} worker to be free" if staffed else f"a {pool} worker; none is running"
