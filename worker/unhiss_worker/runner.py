"""The embedded runner: a process that watches the job table, with no broker."""

import sys
import time

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from unhiss.base.process import keep_freed_memory, limit_threads
from unhiss_store.lifeline import stop_with_parent
from unhiss_store.logs import configure_logging
from unhiss_store.settings import load_settings
from unhiss_store.store import Store
from unhiss_store.tables import LIVE, Job

_POLL_SECONDS = 0.04
_BUSY_POLL_SECONDS = 0.2  # While others do the work, asking whose turn it is takes their processor.


def main(worker_id: str) -> None:
    stop_with_parent()
    configure_logging()
    limit_threads(1)
    keep_freed_memory()
    from unhiss_store.leases import could_claim
    from unhiss_worker.execution import work_until_idle

    store = Store(load_settings())
    any_work = select(Job.id).where(Job.status.in_(LIVE), Job.queued > 0).limit(1)
    while True:
        try:
            with store.db.read() as session:
                waiting = bool(session.connection().scalar(any_work))
                found = waiting and could_claim(session, worker_id)
        except SQLAlchemyError:
            waiting = found = False  # The supervisor logs it.
            time.sleep(1)
        if found:
            work_until_idle(store, worker_id, "auto")
        time.sleep(_POLL_SECONDS if found or not waiting else _BUSY_POLL_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
