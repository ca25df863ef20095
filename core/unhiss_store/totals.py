"""Running totals for Prometheus. They are in the database, so they cover every worker and outlast their jobs."""

from collections.abc import Mapping
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from unhiss_store.database import insert_or_update
from unhiss_store.tables import Total

Figure = Literal["audio_seconds", "work_seconds", "failures"]
Cause = Literal[
    "not_audio", "bad_input", "bad_request", "output", "quota", "memory", "disk_full", "storage", "worker_lost", "bug"
]


def add(session: Session, amounts: Mapping[tuple[Figure, str], float]) -> None:
    """Do it last in a transaction: every worker wants these rows."""
    if rows := [{"figure": key[0], "label": key[1], "value": value} for key, value in sorted(amounts.items()) if value]:
        new = insert_or_update(session, Total).values(rows)
        changes = {"value": Total.value + new.excluded.value}
        session.execute(new.on_conflict_do_update(index_elements=[Total.figure, Total.label], set_=changes))


def read(session: Session, figure: Figure) -> dict[str, float]:
    return dict(session.execute(select(Total.label, Total.value).where(Total.figure == figure)).tuples().all())
