"""A job's results as one stream: a zip of the audio, or a CSV of what was measured."""

import csv
import io
import time
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from sqlalchemy import select

from unhiss.base.spreadsheet import as_text
from unhiss.batch.names import UniqueNames, safe_name
from unhiss.batch.report_table import REPORT_COLUMNS, report_cells
from unhiss.batch.storage import PART_BYTES
from unhiss.metrics.report import DNSMOS, METRICS, TOP_BAND
from unhiss.metrics.table import added_metrics
from unhiss.pipeline.report import Inspection
from unhiss_api.transfer import read_whole
from unhiss_store.errors import NotFoundError
from unhiss_store.items import IS_SHOWN
from unhiss_store.job_types.base import Table
from unhiss_store.store import Store
from unhiss_store.tables import File, Item, Job

_ROWS = 500
SCORES = (*METRICS, "noise_db", *DNSMOS, *TOP_BAND, *added_metrics())


def batches_of_items(store: Store, job_id: str) -> Iterator[list[Item]]:
    """No transaction stays open while a slow client reads. Raises if the job is deleted before the end."""
    last = 0
    while True:
        with store.db.read() as session:
            query = select(Item).where(Item.job_id == job_id, Item.id > last, IS_SHOWN).order_by(Item.id).limit(_ROWS)
            items = list(session.scalars(query))
            if not items and not session.get(Job, job_id):
                raise NotFoundError("the job has been deleted")
        if not items:
            return
        yield items
        last = items[-1].id


def files_by_id(store: Store, ids: list[str]) -> list[File]:
    """Those that have not been deleted."""
    with store.db.read() as session:
        files = {file.id: file for file in session.scalars(select(File).where(File.id.in_(ids)))}
    return [files[each] for each in ids if each in files]


def output_files(store: Store, job_id: str) -> Iterator[File]:
    for items in batches_of_items(store, job_id):
        yield from files_by_id(store, [each for item in items for each in (item.output_id, item.noise_id) if each])


class _Sink(io.RawIOBase):
    """Collects what zipfile writes. As it cannot seek, zipfile puts each size after its data."""

    def __init__(self) -> None:
        self.held = bytearray()

    def write(self, data: Any) -> int:
        self.held += data
        return len(data)

    def drain(self) -> bytes:
        data, self.held = bytes(self.held), bytearray()
        return data


def zipped(store: Store, files: Iterable[File]) -> Iterator[bytes]:
    sink, names = _Sink(), UniqueNames()
    with zipfile.ZipFile(sink, "w") as archive:
        for file in files:
            entry = zipfile.ZipInfo(names.take(safe_name(file.name)), time.gmtime(file.created_at)[:6])
            entry.file_size, entry.external_attr = file.size, 0o100644 << 16
            with archive.open(entry, "w") as member:
                for part in read_whole(partial(store.blobs.read, file.id), 0, file.size):
                    member.write(part)
                    if len(sink.held) >= PART_BYTES:
                        yield sink.drain()
    yield sink.drain()


def table_csv(store: Store, job_id: str, table: Table) -> Iterator[str]:
    def lines(rows: Iterable[Iterable[object]]) -> str:
        csv.writer(text := io.StringIO()).writerows(rows)
        return text.getvalue()

    columns, cells = _TABLES[table]
    yield lines([["name", "status", *columns]])
    for items in batches_of_items(store, job_id):
        yield lines([as_text(item.name), item.status, *cells(item)] for item in items)


def _score_cells(item: Item) -> list[object]:
    metrics = item.metrics or {}
    reasons = dict.fromkeys(reason for scores in metrics.values() for reason in scores["missing"].values())
    scores = [metrics.get(side, {}).get(name) for side, name in _SCORED]
    texts = (item.error or "", "; ".join([*(item.notes or ()), *reasons]))
    return [*scores, *map(as_text, texts), *report_cells(item.report, _REPORTED), as_text(item.written or "")]


def _inspection_cells(item: Item) -> list[object]:
    texts = (item.error or "", "; ".join(item.notes or ()))
    return [*map((item.inspection or {}).get, _INSPECTED), *map(as_text, texts)]


_SCORED = [(side, name) for side in ("input", "output") for name in SCORES]
_SCORE_COLUMNS = [*map("_".join, _SCORED), "error", "notes"]
_REPORTED = tuple(name for name in REPORT_COLUMNS if name not in _SCORE_COLUMNS)
_INSPECTED = [name for name in Inspection.model_fields if name != "notes"]
_TABLES = {
    "scores": ([*_SCORE_COLUMNS, *_REPORTED, "written"], _score_cells),
    "inspections": ([*_INSPECTED, "error", "notes"], _inspection_cells),
}
