"""Whether the database, the storage and the broker answer, and in time."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from sqlalchemy import select

from unhiss_store.blobs import MARKER
from unhiss_store.store import Store
from unhiss_store.tables import Installation

log = logging.getLogger(__name__)

_DEADLINE_SECONDS = 3


class Readiness:
    def __init__(self, store: Store) -> None:
        def database() -> None:
            with store.db.read() as session:
                session.scalars(select(Installation.id)).one()

        self._probes: dict[str, Callable[[], object]] = {"database": database}
        self._probes["storage"] = lambda: list(store.blobs.read(MARKER))
        if store.settings.broker_url:
            self._probes["broker"] = store.dispatcher.check
        self._latest: dict[str, Future[bool]] = {}
        self._lock = threading.Lock()

    def check(self) -> dict[str, bool]:
        """A probe that still hangs from an earlier call is not started again, or the threads would pile up."""
        with self._lock:
            for name in self._probes:
                if name not in self._latest or self._latest[name].done():
                    self._latest[name] = Future()
                    threading.Thread(target=self._probe, args=(name, self._latest[name]), daemon=True).start()
            results = dict(self._latest)
        answered = wait(results.values(), _DEADLINE_SECONDS).done
        return {name: result in answered and result.result() for name, result in results.items()}

    def _probe(self, name: str, result: Future[bool]) -> None:
        try:
            self._probes[name]()
        except Exception as error:  # Each client has errors of its own, and all mean the same here.
            log.warning("the %s is not ready: %s", name, type(error).__name__)
            result.set_result(False)
        else:
            result.set_result(True)
