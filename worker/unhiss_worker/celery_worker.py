"""The Celery worker, whose one task is to work through whatever the job table holds for it."""

import sys
from functools import cache

from celery import signals

from unhiss.base.process import keep_freed_memory, limit_threads
from unhiss_store.dispatch import TASK, celery_app
from unhiss_store.lifeline import stop_with_parent
from unhiss_store.logs import configure_logging
from unhiss_store.requests import Pool
from unhiss_store.settings import load_settings
from unhiss_store.store import Store


@cache
def _store() -> Store:
    """Opened in the child: connections, S3's threads and torch's do not survive a fork."""
    return Store(load_settings())


def main(worker_id: str, pool: Pool, processes: int) -> None:
    stop_with_parent()
    limit_threads(1)
    keep_freed_memory()
    from unhiss_worker.execution import work_until_idle

    broker_url = load_settings().broker_url
    assert broker_url
    app = celery_app(broker_url)
    signals.setup_logging.connect(lambda **_: configure_logging(), weak=False)

    def work() -> None:
        # Each task wakes one more, so that a large job spreads over all the idle processes.
        wake_another = cache(lambda: _store().dispatcher.wake(pool))
        work_until_idle(_store(), worker_id, "auto" if pool == "gpu" else "cpu", wake_another)

    app.task(name=TASK)(work)
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(
        ["--quiet", "worker", f"--queues={pool}", f"--concurrency={processes}", f"-n{worker_id}@%h", *quiet]
    )


if __name__ == "__main__":
    main(sys.argv[1], "gpu" if sys.argv[2] == "gpu" else "cpu", int(sys.argv[3]))
