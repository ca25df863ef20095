"""A job's items. Each change keeps the counts in the job's row in step, and the caller has locked that row."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import insert, literal, select, true, update
from sqlalchemy.orm import Session

from unhiss.batch.names import longer_stems
from unhiss_store.tables import Corpus, Entry, File, Item, Job, Status

MAX_SKIPPED_NAMES = 1_000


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


def add_corpus(session: Session, job: Job, corpus: Corpus) -> None:
    """An item for each of its files, which may be a million."""
    entries = select(literal(job.id), Entry.name, Entry.stem, File.id, File.size, true()).join(File)
    entries = entries.where(Entry.corpus_id == corpus.id).order_by(Entry.position)
    columns = [Item.job_id, Item.name, Item.stem, Item.file_id, Item.size, Item.may_skip]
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
