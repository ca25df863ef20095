"""The process behind `unhiss serve` and `unhiss worker`: it keeps its children alive, and sweeps."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from sqlalchemy import delete, select, update
from sqlalchemy.exc import SQLAlchemyError

from unhiss.base.process import available_cores
from unhiss.training.plan import can_train_networks
from unhiss_store import leases
from unhiss_store.store import Store
from unhiss_store.tables import Lease, Now, Pool, Worker, new_id
from unhiss_worker import sweeper, webhooks
from unhiss_worker.gpu_check import GpuCheck, check_gpu

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_GRACE_SECONDS = 20


class Child:
    """A module run in a process group of its own, so that Ctrl-C reaches only the supervisor."""

    def __init__(self, module: str, *arguments: object, pass_fds: Sequence[int] = ()) -> None:
        self._command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
        self._name, self._pass_fds = module, pass_fds
        self._process: subprocess.Popen[bytes] | None = None

    def keep_alive(self) -> None:
        if self._process and self._process.poll() is None:
            return
        if self._process:
            log.warning("%s ended with status %s; starting it again", self._name, self._process.returncode)
            self._kill_group()
        self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, pass_fds=self._pass_fds, process_group=0)

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.terminate()

    def wait(self, deadline: float) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(max(0, deadline - time.monotonic()))
            self._kill_group()

    def _kill_group(self) -> None:
        assert self._process and self._process.stdin
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.stdin.close()
        self._process.wait()


class Supervisor:
    def __init__(self, store: Store, pool: Pool, slots: int, *, cores: int | None = None, celery: bool) -> None:
        self._store, self._pool, self._slots, self._celery = store, pool, slots, celery
        self._id, self._cores = new_id(), cores or available_cores()
        self._can_train_networks, self._gpu = can_train_networks(), check_gpu() if pool == "gpu" else GpuCheck()
        self._stopping = threading.Event()
        processes = slots + 1  # One more for training.
        self.children = (
            [Child("unhiss_worker.celery_worker", self._id, pool, processes)]
            if celery
            else [Child("unhiss_worker.runner", self._id) for _ in range(processes)]
        )

    def run(self) -> None:
        """Until SIGTERM or SIGINT. Work under way is then handed back, and a checkpoint keeps its progress."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopping.set())
        log.info("a %s worker with %d slots is starting", self._pool, self._slots, extra={"worker": self._id})
        if self._gpu.problem:
            log.error("this worker is not healthy: %s", self._gpu.problem, extra={"worker": self._id})
        self._in_background(lambda: webhooks.deliver_due(self._store), _TICK_SECONDS)
        self._in_background(self._tidy, 60)
        self._in_background(self._tick, min(_TICK_SECONDS, self._store.settings.lease_seconds / 4))
        while not self._stopping.is_set():
            for child in self.children:
                child.keep_alive()
            self._stopping.wait(_TICK_SECONDS / 2)
        self._shut_down()

    def _in_background(self, chore: Callable[[], None], seconds: float) -> None:
        def repeat() -> None:
            while not self._stopping.is_set():
                try:
                    chore()
                except (SQLAlchemyError, OSError) as error:
                    log.warning("the database or the storage failed: %s", str(error).splitlines()[0])
                except Exception:  # Without its chores, the worker would look alive and recover nothing.
                    log.exception("unexpected error")
                self._stopping.wait(seconds)

        threading.Thread(target=repeat, daemon=True).start()

    def _tidy(self) -> None:
        sweeper.tidy_if_due(self._store)
        sweeper.clear_scratch(self._store)

    def _tick(self) -> None:
        store, mine = self._store, Lease.worker_id == self._id
        with store.db.write() as session:
            worker = Worker(id=self._id, host=socket.gethostname(), pool=self._pool, slots=self._slots)
            worker.cores, worker.can_train_networks = self._cores, self._can_train_networks
            worker.problem, worker.trains_on_gpu = self._gpu.problem, self._gpu.trains
            worker.stopping, worker.expires_at = self._stopping.is_set(), Now() + store.settings.lease_seconds
            session.merge(worker)
        with store.db.read() as session:
            dead = [pid for pid in session.scalars(select(Lease.pid).where(mine)) if not _is_running(pid)]
        if dead:  # No need to wait for their leases to run out.
            leases.take_back(store, mine & Lease.pid.in_(dead))
            sweeper.clear_scratch(store)
        sweeper.sweep(store)
        with store.db.read() as session:
            unattended = self._celery and leases.could_claim(session, self._id)
        if unattended:  # Its message may have been lost.
            store.dispatcher.wake(self._pool)

    def _shut_down(self) -> None:
        log.info("shutting down", extra={"worker": self._id})
        deadline = time.monotonic() + _GRACE_SECONDS
        with suppress(SQLAlchemyError):
            with self._store.db.write() as session:
                session.execute(update(Worker).where(Worker.id == self._id).values(stopping=True))
            while time.monotonic() < deadline and self._holds_leases():
                time.sleep(0.1)
        for child in self.children:
            child.ask_to_stop()
        for child in self.children:
            child.wait(max(deadline, time.monotonic() + 2))
        with suppress(SQLAlchemyError):
            leases.take_back(self._store, Lease.worker_id == self._id)
            with self._store.db.write() as session:
                session.execute(delete(Worker).where(Worker.id == self._id))

    def _holds_leases(self) -> bool:
        with self._store.db.read() as session:
            return any(map(_is_running, session.scalars(select(Lease.pid).where(Lease.worker_id == self._id))))


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError, PermissionError:
        return False
    return True
