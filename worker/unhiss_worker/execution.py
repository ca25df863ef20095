"""Working through claims. Celery's task and the embedded runner both come here."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy.exc import OperationalError, SQLAlchemyError

from unhiss.audio.blocks import map_on_threads
from unhiss.base.errors import InputError, NotAudioError, UnhissError, as_usage_error
from unhiss.base.settings import Device
from unhiss.batch.delivery import OutputError
from unhiss_store import leases
from unhiss_store.errors import QuotaError, is_disk_full
from unhiss_store.job_types import read_stored
from unhiss_store.leases import Claim, Outcome
from unhiss_store.store import Store
from unhiss_store.tables import Item, Status
from unhiss_store.totals import Cause
from unhiss_worker.context import Context, StoppedError
from unhiss_worker.handlers.enhance import enhance_item
from unhiss_worker.handlers.experiment import run_experiment
from unhiss_worker.handlers.inspect import inspect_item
from unhiss_worker.handlers.pieces import with_its_pieces_dropped
from unhiss_worker.handlers.recordings import drop_kept_recording
from unhiss_worker.handlers.train import train_model
from unhiss_worker.handlers.unpack import unpack_corpus
from unhiss_worker.sweeper import release_waiting

log = logging.getLogger(__name__)

HANDLERS: dict[str, Callable[[Context, Item, Any], Outcome]] = {
    "enhance": enhance_item,
    "inspect": inspect_item,
    "train": train_model,
    "experiment": run_experiment,
    "unpack": unpack_corpus,
}
_CAUSES: list[tuple[type[UnhissError], Cause]] = [
    (NotAudioError, "not_audio"),
    (InputError, "bad_input"),
    (OutputError, "output"),
    (QuotaError, "quota"),
]
_RECORD_SECONDS = 2.0
_FILES_AT_ONCE_ON_A_GPU = 16


def work_until_idle(store: Store, worker_id: str, device: Device, on_claim: Callable[[], None] = lambda: None) -> None:
    """If the database fails, the lease runs out and the work is done again."""
    try:
        while claim := leases.claim(store, worker_id):
            on_claim()
            work_through(store, claim, device)
    except (SQLAlchemyError, OSError) as error:
        log.warning("the database or the disk failed: %s", str(error).splitlines()[0])
        time.sleep(1)
    finally:
        drop_kept_recording()


def work_through(store: Store, claim: Claim, device: Device) -> None:
    started = time.monotonic()
    # While some files are decoded or encoded, others keep the GPU busy.
    at_once = min(len(claim.items), _FILES_AT_ONCE_ON_A_GPU) if claim.pool == "gpu" else 1
    with store.scratch() as scratch:
        context = Context(store, claim, device, scratch)
        with context.heartbeat():
            outcomes: list[Outcome] = []
            recorded_at = started
            with suppress(StoppedError):
                for outcome in map_on_threads(lambda item: _attempt(context, item), claim.items, at_once):
                    outcomes.append(outcome)
                    overdue = time.monotonic() - recorded_at > _RECORD_SECONDS
                    if overdue and at_once == 1 and outcome.item is not claim.items[-1]:
                        _record(context, outcomes, last=False)
                        outcomes, recorded_at = [], time.monotonic()
                    context.unrecorded = len(outcomes)
            _record(context, outcomes, last=True)
    release_waiting(store)  # They may have been waiting for this.
    elapsed_ms = round(1000 * (time.monotonic() - started))
    log.info(
        "did a turn of %s work",
        claim.job.type,
        extra={"job": claim.job.id, "items": len(claim.items), "ms": elapsed_ms},
    )


def _attempt(context: Context, item: Item) -> Outcome:
    context.progress(0)
    started = time.monotonic()
    try:
        with as_usage_error():  # An earlier version may have accepted what this one does not.
            request = read_stored(context.job.request)
        outcome = HANDLERS[context.job.type](context, item, request)
    except StoppedError, OperationalError:
        raise
    except Exception as error:  # A bug that one file meets must not cost the others their turn.
        cause, message = _explained(error, item.name)
        if cause == "bug":
            log.exception("unexpected error", extra={"job": context.job.id})
        outcome = Outcome(item, Status.FAILED, {"error": message.replace("\0", ""), "cause": cause})
    outcome = with_its_pieces_dropped(context, outcome)
    outcome.work_seconds = time.monotonic() - started
    return outcome


def _explained(error: Exception, name: str) -> tuple[Cause, str]:
    if is_disk_full(error) or is_disk_full(error.__cause__ or error):
        return "disk_full", f"{name}: the disk is full; retry later"
    match error:
        case UnhissError():
            return next((cause for kind, cause in _CAUSES if isinstance(error, kind)), "bad_request"), str(error)
        case MemoryError():
            return "memory", f"{name}: the worker ran out of memory"
        case OSError():
            return "storage", f"{name}: storage failed ({error.strerror or error}); retry later"
    return "bug", f"{name}: internal error ({type(error).__name__}); see the worker's log"


def _record(context: Context, outcomes: list[Outcome], *, last: bool) -> None:
    accepted = _record_when_there_is_room(context, outcomes, last=last)
    kept = {row.id for outcome in outcomes for row in outcome.rows} if accepted else set()
    unused = [blob_id for blob_id in context.unrecorded_blobs if blob_id not in kept]
    context.store.blobs.delete(unused + context.superseded_blobs)
    context.unrecorded_blobs, context.superseded_blobs = [], []
    if not accepted:
        context.threads = 0


def _record_when_there_is_room(context: Context, outcomes: list[Outcome], *, last: bool) -> bool:
    """To give up would cost the items an attempt each time, and leave their outputs on a disk that is full."""
    attempts = 0
    while True:
        attempts += 1
        try:
            # The job itself may have filled the disk. It must end to be deleted, so it draws on the reserve, once.
            return leases.record_outcomes(context.store, context.claim, outcomes, last=last, from_reserve=attempts == 2)
        except OperationalError as error:
            if not is_disk_full(error):
                raise
        log.warning("the disk is full; waiting for room", extra={"job": context.job.id})
        time.sleep(1)
        with suppress(StoppedError):
            context.tick()
