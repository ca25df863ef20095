"""A job's items. Each change keeps the counts in the job's row in step, and the caller has locked that row."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import and_, exists, func, insert, literal, or_, select, true, update
from sqlalchemy.orm import Session, aliased

from unhiss.batch.names import longer_stems
from unhiss_store.tables import LIVE, UNRANKED, Corpus, Entry, File, Item, Job, Status

MAX_SKIPPED_NAMES = 1_000
ITEM_STATUSES = [status for status in Status if status != Status.PARTIAL]
IS_SHOWN = or_(Item.role.is_(None), and_(Item.role == "listing", Item.status == Status.FAILED))
"""Owners see their recordings, and a listing only if it has failed."""
_PIECE = aliased(Item)
_HAS_LIVE_PIECES = exists().where(
    _PIECE.job_id == Item.job_id, _PIECE.role == "piece", _PIECE.status.in_(LIVE), _PIECE.parent_id == Item.id
)


def items_for(files: Sequence[File]) -> list[dict[str, Any]]:
    stems = longer_stems(file.name for file in files if not file.is_archive)
    return [{"name": file.name, "stem": stems.get(file.name), "file_id": file.id, "size": file.size} for file in files]


def add_items(session: Session, job: Job, items: Sequence[dict[str, Any]]) -> None:
    if items:
        # With their nulls, or each change between null and not would begin another statement.
        session.execute(
            insert(Item).execution_options(render_nulls=True), [item | {"job_id": job.id} for item in items]
        )
        job.queued += len(items)
        job.has_helpers |= any(item.get("role") for item in items)


def add_corpus(session: Session, job: Job, corpus: Corpus) -> None:
    """An item for each of its files, which may be a million."""
    entries = select(literal(job.id), Entry.name, Entry.stem, Entry.problem, File.id, File.size, true()).join(File)
    entries = entries.where(Entry.corpus_id == corpus.id).order_by(Entry.position)
    columns = [Item.job_id, Item.name, Item.stem, Item.problem, Item.file_id, Item.size, Item.may_skip]
    session.execute(insert(Item).from_select(columns, entries))
    job.queued += corpus.file_count
    note_skipped(job, corpus.skipped)


def move(session: Session, job: Job, old: Status, new: Status, *conditions: Any, **values: Any) -> int:
    """Change the status of those of the job's items that meet the conditions."""
    changes = {"status": new, "lease_id": None} | values
    statement = update(Item).where(Item.job_id == job.id, Item.status == old, *conditions).values(changes)
    count = session.connection().execute(statement).rowcount
    recount(job, old, new, count)
    return count


def recount(job: Job, old: Status, new: Status | None, count: int) -> None:
    setattr(job, old, getattr(job, old) - count)
    if new:
        setattr(job, new, getattr(job, new) + count)


def note_skipped(job: Job, names: Iterable[str]) -> None:
    if names := list(names):
        job.skipped += len(names)
        job.skipped_names = [*job.skipped_names, *names][:MAX_SKIPPED_NAMES]


def note_unchanged(job: Job, count: int) -> None:
    job.unchanged += count


def noise_rank(noisiness_db: float | None) -> dict[str, Any]:
    return {"noise_rank": UNRANKED if noisiness_db is None else round(-100 * noisiness_db)}


def requeue_parents(session: Session, job: Job) -> None:
    """Those whose pieces have all ended, to be joined or to fail."""
    move(session, job, Status.RUNNING, Status.QUEUED, Item.lease_id.is_(None), ~_HAS_LIVE_PIECES)


class Tally(NamedTuple):
    counts: dict[str, int]
    """Of the items that are shown, by status."""
    pieces_done: float
    """In items' worth."""
    is_listing: bool


def tally(session: Session, job: Job) -> Tally:
    if not job.has_helpers:
        return Tally({status.value: getattr(job, status) for status in ITEM_STATUSES}, 0, False)
    helpers = (
        select(Item.role, Item.status, func.count().label("number"), func.sum(Item.share).label("share"))
        .where(Item.job_id == job.id, Item.role.in_(("listing", "piece")))
        .group_by(Item.role, Item.status)
        .subquery()
    )
    # In one statement, or PostgreSQL could give the job's counts and its helpers of different moments.
    both = select(*(getattr(Job, status) for status in ITEM_STATUSES), helpers).select_from(Job)
    rows = session.execute(both.outerjoin(helpers, true()).where(Job.id == job.id)).all()
    counts = {status.value: getattr(rows[0], status) if rows else 0 for status in ITEM_STATUSES}
    for row in rows:
        if row.role and (row.role, row.status) != ("listing", Status.FAILED):
            counts[row.status] -= row.number
    pieces_done = sum(row.share for row in rows if (row.role, row.status) == ("piece", Status.SUCCEEDED))
    return Tally(counts, pieces_done, any(row.role == "listing" and row.status in LIVE for row in rows))
