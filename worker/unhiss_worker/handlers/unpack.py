"""Unpacking archives: for a corpus, or as the input of an enhance job."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from unhiss.base.atomic import write_parts
from unhiss.base.errors import InputError, naming
from unhiss.batch.archives import members
from unhiss.batch.names import split_extension
from unhiss.batch.sources import is_clutter
from unhiss.batch.storage import join, ticking
from unhiss_store.errors import QuotaError
from unhiss_store.items import MAX_SKIPPED_NAMES, add_items, items_for, note_skipped
from unhiss_store.job_types.unpack import UnpackRequest
from unhiss_store.leases import Outcome
from unhiss_store.resources import find_all, stored_bytes
from unhiss_store.submission import check_queue, fill_corpus
from unhiss_store.tables import Corpus, File, Item, Job, Status, new_id
from unhiss_worker.context import Context


@dataclass
class _Contents:
    files: list[File] = field(default_factory=list)
    """Those that may be recordings, stored."""
    skipped: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """By the id of the empty file that stands in for a damaged one, so that it fails alone."""


def _unpack(context: Context, archive: File, parent_id: str, found: _Contents) -> None:
    store, before, failed = context.store, len(found.files), 0
    with store.db.read() as session:
        limit = store.settings.max_owner_bytes
        room = limit - stored_bytes(session, archive.owner) if limit else float("inf")
    unpacked = 0
    # One that was uploaded as part of a folder keeps its place there.
    folder = split_extension(archive.name)[0].removesuffix(".tar") if "/" in archive.name else ""
    with naming(archive.name), context.fetch(archive.id) as path:
        for member in members(path, store.settings):
            context.progress(min(1, unpacked / archive.size))
            name, copy, problem = join(folder, member.name), context.scratch / new_id(), None
            if is_clutter(member.name, headerless=True):
                found.skipped.append(name)
                continue
            try:
                write_parts(copy, ticking(member.parts, context.tick))
            except InputError as error:
                problem, failed = str(error), failed + 1
                copy.write_bytes(b"")
            found.files.append(file := context.keep(copy, name, parent_id))
            found.problems |= {file.id: problem} if problem else {}
            if (unpacked := unpacked + file.size) > room:
                raise QuotaError(f"{archive.name}: unpacked, it would pass your limit of {limit:,} stored bytes")
        if failed and failed == len(found.files) - before:  # As with a password.
            raise InputError(found.problems[found.files[before].id])


def unpack_corpus(context: Context, item: Item, request: UnpackRequest) -> Outcome:
    with context.store.db.read() as session:
        uploads = find_all(session, File, context.job.owner, request.uploads)
    found = _Contents()
    for upload in map(uploads.__getitem__, request.uploads):
        _unpack(context, upload, request.corpus, found) if upload.is_archive else found.files.append(upload)
    if not (files := found.files):
        raise InputError("the archives hold no recordings")

    def record(session: Session, _: Job) -> None:
        corpus = session.get_one(Corpus, request.corpus)
        fill_corpus(session, corpus, files, found.problems)
        corpus.skipped = found.skipped[:MAX_SKIPPED_NAMES]

    return Outcome(item, Status.SUCCEEDED, rows=[file for file in files if file.id not in uploads], record=record)


def expand_input(context: Context, item: Item, archive: File) -> Outcome:
    """Replace the item by one for each file in it."""
    _unpack(context, archive, context.job.id, found := _Contents())
    if not (files := found.files):
        raise InputError(f"{archive.name}: the archive holds no recordings")
    with context.store.db.read() as session:
        check_queue(context.store, session, context.job.owner, len(files) - 1)

    def record(session: Session, job: Job) -> None:
        items = [each | {"may_skip": True, "problem": found.problems.get(each["file_id"])} for each in items_for(files)]
        add_items(session, job, items)
        note_skipped(job, found.skipped)

    return Outcome(item, None, rows=list(files), record=record)
