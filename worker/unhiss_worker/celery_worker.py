"""The Celery worker, whose one task is to work through whatever the job table holds for it.

The pool's processes are spawned on every system, as macOS must. Each imports this module anew, with the same arguments.
"""

import sys
from functools import cache

from celery import shared_task, signals

from unhiss.base.process import keep_freed_memory, limit_threads
from unhiss_store.dispatch import TASK, celery_app
from unhiss_store.lifeline import stop_with_parent
from unhiss_store.logs import configure_logging
from unhiss_store.settings import load_settings
from unhiss_store.store import Store
from unhiss_store.tables import Pool

_START_SECONDS = 120  # For a process to import all this on a busy machine.


@cache
def _store() -> Store:
    return Store(load_settings())


def _work() -> None:
    from unhiss_worker.execution import work_until_idle

    worker_id = sys.argv[1]
    pool: Pool = "gpu" if sys.argv[2] == "gpu" else "cpu"
    # Each task wakes one more, so that a large job spreads over all the idle processes.
    wake_another = cache(lambda: _store().dispatcher.wake(pool))
    work_until_idle(_store(), worker_id, "auto" if pool == "gpu" else "cpu", wake_another)


def _start_process(**_: object) -> None:
    keep_freed_memory()
    import unhiss_worker.execution  # noqa: F401 (so that the first job does not wait for it)


shared_task(name=TASK)(_work)
signals.setup_logging.connect(lambda **_: configure_logging(), weak=False)
signals.worker_process_init.connect(_start_process)


def main(worker_id: str, pool: str, processes: str) -> None:
    stop_with_parent()
    limit_threads(1)
    broker_url = load_settings().broker_url
    assert broker_url
    app = celery_app(broker_url)
    app.conf.update(worker_pool_start_method="spawn", worker_proc_alive_timeout=_START_SECONDS)
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(
        ["--quiet", "worker", f"--queues={pool}", f"--concurrency={processes}", f"-n{worker_id}@%h", *quiet]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
