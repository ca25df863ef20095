"""Prometheus metrics. Those of jobs come from the database, so one scrape covers every worker."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from unhiss_store import workers
from unhiss_store.store import Store
from unhiss_store.tables import Job, Now, Status

REQUEST_SECONDS = Histogram(
    "unhiss_http_request_seconds", "Time until the reply begins.", ("endpoint", "status"), registry=None
)
_ITEM_STATUSES = [status for status in Status if status != Status.PARTIAL]


def _gauge(name: str, meaning: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class _JobTable(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._store.db.read() as session:
            jobs = dict(session.execute(select(Job.status, func.count()).group_by(Job.status)).tuples().all())
            items = session.execute(select(*(func.sum(getattr(Job, status)) for status in _ITEM_STATUSES))).one()
            wait = session.scalar(select(Now() - func.min(Job.created_at)).where(Job.status == Status.QUEUED))
            pools = Counter(worker.pool for worker in workers.alive(session) if not worker.problem)
        yield _gauge("unhiss_jobs", "Stored jobs.", "status", {status: jobs.get(status, 0) for status in Status})
        counts = {status.value: count or 0 for status, count in zip(_ITEM_STATUSES, items, strict=True)}
        yield _gauge("unhiss_items", "Items of stored jobs.", "status", counts)
        yield _gauge(
            "unhiss_workers", "Workers that are alive and well.", "pool", {pool: pools[pool] for pool in ("cpu", "gpu")}
        )
        yield GaugeMetricFamily("unhiss_oldest_queued_seconds", "Age of the oldest job not yet started.", wait or 0)


def registry(store: Store) -> CollectorRegistry:
    found = CollectorRegistry()
    found.register(REQUEST_SECONDS)
    found.register(_JobTable(store))
    return found
