"""The workers that are alive, and which of them a job goes to."""

from sqlalchemy import ColumnElement, and_, exists, or_, select, true
from sqlalchemy.orm import Session

from unhiss_store.tables import LIVE, Job, Now, Pool, Worker

_ALIVE = and_(Worker.expires_at > Now(), ~Worker.stopping)
_GPU_CAN_TRAIN = exists().where(Worker.trains_on_gpu, _ALIVE).correlate(None)


def alive(session: Session) -> list[Worker]:
    return list(session.scalars(select(Worker).where(_ALIVE).order_by(Worker.id)))


def has_work_for(worker: Worker) -> ColumnElement[bool]:
    """Jobs with items that it should take. The choice is made anew at each claim, so it follows the workers."""
    for_gpu = and_(Job.trains_network, _GPU_CAN_TRAIN)
    wanted = Job.pool == worker.pool
    if worker.pool == "cpu" or worker.trains_on_gpu:
        wanted = or_(wanted, and_(Job.pool.is_(None), for_gpu if worker.pool == "gpu" else ~for_gpu))
    able = true() if worker.can_train_networks else ~Job.trains_network
    return and_(Job.status.in_(LIVE), Job.queued > 0, wanted, able)


def pool_of(session: Session, job: Job) -> Pool:
    on_gpu = job.pool == "gpu" or (job.pool is None and job.trains_network and session.scalar(select(_GPU_CAN_TRAIN)))
    return "gpu" if on_gpu else "cpu"


def waiting_for(session: Session, job: Job) -> str | None:
    if job.status not in LIVE or job.running:
        return None
    if not job.released:
        return "a corpus to be unpacked"
    pool = pool_of(session, job)
    can_train = session.scalars(select(Worker.can_train_networks).where(Worker.pool == pool, _ALIVE)).all()
    if not can_train:
        return f"a {pool} worker; none is running"
    if job.trains_network and not any(can_train):
        return f"a {pool} worker with torch; install unhiss[train] on one, and start it again"
    return f"a {pool} worker to be free"
