"""Turning a location's files into items, a batch at a time, so that work begins before the listing ends."""

import posixpath
from typing import Any
from urllib.parse import quote, unquote

from sqlalchemy.orm import Session

from unhiss.base.errors import InputError
from unhiss.batch.delivery import Wanted
from unhiss.batch.names import is_text, longer_stems, safe_name
from unhiss.batch.outputs import in_batches
from unhiss.batch.places import real
from unhiss.batch.sources import is_clutter
from unhiss.batch.storage import Entry, is_within, join, ticking
from unhiss_store.items import add_items, note_skipped, note_unchanged
from unhiss_store.job_types.recordings import RecordingsRequest
from unhiss_store.leases import Outcome
from unhiss_store.tables import Item, Job
from unhiss_worker.context import Context
from unhiss_worker.handlers.destination import Destination

_FIRST_BATCH, _LATER_BATCH = 500, 5000


def list_source(
    context: Context, item: Item, request: RecordingsRequest, destination: Destination | None = None
) -> Outcome:
    assert request.source
    location, prefix = context.location(request.source.location), request.source.prefix
    address, after = location.address(prefix), unquote((item.task or {}).get("after", ""), errors="surrogateescape")
    size = _LATER_BATCH if after else _FIRST_BATCH
    try:
        whole = Entry("", is_folder=True) if after else location.storage.entry(address)
        listing = ticking(location.storage.files(address, after), context.tick) if whole.is_folder else [whole]
        batch = next(in_batches(listing, size), [])
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{item.name}: cannot be read: {error.strerror}") from None
    folder = prefix if whole.is_folder else prefix.rpartition("/")[0]
    root = real(location.address(folder))

    entries = [each for each in batch if not (destination and _is_a_result(each.name, root, destination))]
    skipped = {each.name for each in entries if whole.is_folder and is_clutter(each.name, headerless=True)}
    entries = [each for each in entries if each.name not in skipped]
    stems, count = longer_stems(each.name for each in entries), len(entries)
    if destination:
        wanted = [Wanted(join(root, e.name), e.stamp, destination.outputs(e.name, stems.get(e.name))) for e in entries]
        # A folder that the last batch ended in has been seen to.
        for each in {posixpath.dirname(entry.name) for entry in entries} - {
            posixpath.dirname(after) if after else None
        }:
            destination.tidy(each)
        done = destination.courier.finished(wanted, destination.format)
        entries = [each for each, earlier in zip(entries, done, strict=True) if not earlier]

    def row(entry: Entry) -> dict[str, Any]:
        if not is_text(entry.name):
            return {"name": safe_name(entry.name), "problem": "its name is not UTF-8; rename it"}
        problem = entry.problem
        if whole.is_folder and destination and destination.layout.could_replace_an_input(entry.name, root):
            problem = "its output could replace an input; choose another destination"
        columns = {"name": entry.name, "stem": stems.get(entry.name), "source": join(folder, entry.name)}
        return columns | {"size": entry.size, "may_skip": whole.is_folder, "problem": problem}

    # The next listing goes before this batch, so it stays a batch or two ahead of the work, and no more.
    task = {"after": quote(batch[-1].name, errors="surrogateescape")} if len(batch) >= size else None
    rows = [{"name": item.name, "role": "listing", "task": task}] * bool(task) + list(map(row, entries))

    def record(session: Session, job: Job) -> None:
        add_items(session, job, rows)
        note_skipped(job, map(safe_name, sorted(skipped)))
        note_unchanged(job, count - len(entries))

    return Outcome(item, None, record=record)


def _is_a_result(name: str, root: str, destination: Destination) -> bool:
    """The destination may lie within the source, or with a suffix be the source."""
    layout = destination.layout
    is_inner = layout.folder != root and is_within(layout.folder, root)
    return is_within(join(root, name), layout.folder) and (is_inner or layout.names_a_result(name))
