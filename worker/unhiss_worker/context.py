"""What a handler works with, and the heartbeat that holds its lease meanwhile."""

import faulthandler
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from unhiss.base.errors import InputError, naming
from unhiss.base.process import limit_threads
from unhiss.base.settings import Device
from unhiss.batch.sources import Source
from unhiss.methods.catalogue import bundled_headers, load_model
from unhiss.methods.model import Model, read_model
from unhiss_store import leases
from unhiss_store.leases import Claim
from unhiss_store.locations import OpenLocation, open_location
from unhiss_store.resources import put_file
from unhiss_store.store import Store
from unhiss_store.tables import Entry, File

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1.0  # Also how soon a cancel is noticed.
_MODELS_KEPT = 4
_recent_models: dict[Hashable, Model] = {}


class StoppedError(Exception):
    """The job was canceled, the lease has passed to another worker, or this one is shutting down."""


class Context:
    def __init__(self, store: Store, claim: Claim, device: Device, scratch: Path) -> None:
        self.store, self.claim, self.job, self.device, self.scratch = store, claim, claim.job, device, scratch
        self.threads = claim.threads
        self.unrecorded = 0
        """Items that are finished but not yet recorded."""
        self.unrecorded_blobs: list[str] = []
        self.superseded_blobs: list[str] = []
        """To be removed once the outcomes are recorded."""
        self._locations: dict[tuple[str, bool], OpenLocation] = {}
        self._fraction = 0.0
        self._detail: dict[str, Any] | None = None
        self._applied_threads = 0
        self._watchdog_set_at = 0.0

    def progress(self, fraction: float, detail: dict[str, Any] | None = None) -> None:
        """Call often: this is where the work is stopped, and how it is known not to hang."""
        if not self.threads:
            raise StoppedError
        self._fraction, self._detail = fraction, detail or self._detail
        # Short jobs spread chunks over their threads, and long ones give the threads to torch.
        wanted = self.threads if self.job.is_long else 1
        if wanted and wanted != self._applied_threads:
            limit_threads(wanted)
            self._applied_threads = wanted
        if time.monotonic() - self._watchdog_set_at > 0.5:
            # This timer needs no GIL, so it also ends a process that is stuck in a decoder.
            faulthandler.dump_traceback_later(self.store.settings.stall_seconds, exit=True, file=2)
            self._watchdog_set_at = time.monotonic()

    def tick(self) -> None:
        """Progress that has no fraction of its own, as of a transfer."""
        self.progress(self._fraction)

    @contextmanager
    def heartbeat(self) -> Iterator[None]:
        finished = threading.Event()

        def beat() -> None:
            while self.threads and not finished.wait(min(_BEAT_SECONDS, self.store.settings.lease_seconds / 4)):
                try:
                    self.threads = leases.renew(self.store, self.claim, self.unrecorded + self._fraction, self._detail)
                except SQLAlchemyError as error:
                    log.warning("could not renew the lease: %s", type(error).__name__, extra={"job": self.job.id})

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()
            faulthandler.cancel_dump_traceback_later()

    @contextmanager
    def fetch(self, blob_id: str | None, scratch: Path | None = None) -> Iterator[Path]:
        with ExitStack() as stack:
            try:
                path = stack.enter_context(self.store.blobs.local(blob_id or "", scratch or self.scratch, self.tick))
            except FileNotFoundError:
                raise InputError("the file has been deleted") from None
            yield path

    def location(self, name: str, *, to_write: bool = False) -> OpenLocation:
        """Looked up anew for each claim, so the operator's changes apply to jobs under way."""
        if (name, to_write) not in self._locations:
            with self.store.db.read() as session:
                self._locations[name, to_write] = open_location(session, self.job.owner, name, to_write=to_write)
        return self._locations[name, to_write]

    def keep(self, path: Path, name: str, parent_id: str | None = None) -> File:
        """Store a result. Its row goes into the outcome."""
        file = put_file(self.store, path, self.job.owner, name, parent_id or self.job.id, self.tick)
        self.unrecorded_blobs.append(file.id)
        return file

    def entries(self, corpus_id: str) -> Sequence[Entry]:
        with self.store.db.read() as session:
            found = session.scalars(select(Entry).where(Entry.corpus_id == corpus_id).order_by(Entry.position)).all()
        if not found:
            raise InputError(f"corpus {corpus_id} has been deleted")
        return found

    def sources(self, corpus_id: str, wanted: Callable[[str], bool] = lambda _: True) -> Iterator[Source]:
        """Each file is on the local disk only until the next is asked for."""
        for entry in self.entries(corpus_id):
            if wanted(entry.name):
                with self.fetch(entry.file_id) as path:
                    yield Source(path, entry.name, problem=entry.problem)

    def model(self, name: str) -> Model:
        def read() -> Model:
            with naming(f"model {name}"), self.fetch(name) as path:
                return read_model(path)

        return load_model(name) if name in bundled_headers() else remembered(name, read)


def remembered(key: Hashable, make: Callable[[], Model]) -> Model:
    """For models made of stored files, which never change."""
    if key not in _recent_models:
        _recent_models[key] = make()
        if len(_recent_models) > _MODELS_KEPT:
            del _recent_models[next(iter(_recent_models))]
    return _recent_models[key]
