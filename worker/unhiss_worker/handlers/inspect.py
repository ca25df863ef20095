"""Measuring one file of a job."""

from unhiss.audio.formats import RawFormat
from unhiss.batch.storage import Input
from unhiss.pipeline.survey import inspect_file
from unhiss_store.items import noise_rank
from unhiss_store.job_types.inspect import InspectRequest
from unhiss_store.leases import Outcome
from unhiss_store.tables import Item, Status
from unhiss_worker.context import Context
from unhiss_worker.handlers.listing import list_source
from unhiss_worker.handlers.recordings import handle_recording


def inspect_item(context: Context, item: Item, request: InspectRequest) -> Outcome:
    def measure(source: Input) -> Outcome:
        raw = request.raw or RawFormat.of_name(item.name)
        found = inspect_file(source.path, raw=raw, limits=context.store.settings, progress=context.progress)
        source.check_unchanged()
        values = {"seconds": found.seconds, "notes": found.notes, "inspection": found.model_dump(mode="json")}
        return Outcome(item, Status.SUCCEEDED, values | noise_rank(None if found.snr_db is None else -found.snr_db))

    if item.role == "listing":
        return list_source(context, item, request)
    return handle_recording(context, item, request, measure)
