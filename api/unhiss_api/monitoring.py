"""Prometheus metrics. Those of jobs come from the database, so one scrape covers every worker."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from unhiss_store import totals, workers
from unhiss_store.items import ITEM_STATUSES
from unhiss_store.store import Store
from unhiss_store.tables import Job, Now, Status

REQUEST_SECONDS = Histogram(
    "unhiss_http_request_seconds", "Time until the reply begins.", ("endpoint", "status"), registry=None
)


def _family(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class _JobTable(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with self._store.db.read() as session:
            jobs = dict(session.execute(select(Job.status, func.count()).group_by(Job.status)).tuples().all())
            items = session.execute(select(*(func.sum(getattr(Job, status)) for status in ITEM_STATUSES))).one()
            wait = session.scalar(select(Now() - func.min(Job.created_at)).where(Job.status == Status.QUEUED))
            pools = Counter(worker.pool for worker in workers.alive(session) if not worker.problem)
            audio, work = totals.read(session, "audio_seconds"), totals.read(session, "work_seconds")
            failures = dict.fromkeys(get_args(totals.Cause), 0.0) | totals.read(session, "failures")
        yield _family("unhiss_jobs", "Stored jobs.", "status", {status: jobs.get(status, 0) for status in Status})
        counts = {status.value: count or 0 for status, count in zip(ITEM_STATUSES, items, strict=True)}
        yield _family("unhiss_items", "Items of stored jobs.", "status", counts)
        yield _family(
            "unhiss_workers", "Workers that are alive and well.", "pool", {pool: pools[pool] for pool in ("cpu", "gpu")}
        )
        yield GaugeMetricFamily("unhiss_oldest_queued_seconds", "Age of the oldest job not yet started.", wait or 0)
        audio = {"enhance": 0, "inspect": 0} | audio
        yield _family("unhiss_audio_seconds_total", "Audio that has been cleaned or inspected.", "type", audio)
        yield _family(
            "unhiss_work_seconds_total", "Time that slots have spent.", "type", dict.fromkeys(audio, 0) | work
        )
        speeds = {kind: seconds / work[kind] for kind, seconds in audio.items() if work.get(kind)}
        yield _family("unhiss_speed", "Seconds of audio in a second of one slot, over all time.", "type", speeds)
        yield _family("unhiss_failures_total", "Items that have failed.", "cause", failures)


def registry(store: Store) -> CollectorRegistry:
    found = CollectorRegistry()
    found.register(REQUEST_SECONDS)
    found.register(_JobTable(store))
    return found
