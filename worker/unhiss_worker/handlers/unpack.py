"""Unpacking archives: for a corpus, or as the input of an enhance job."""

from sqlalchemy.orm import Session

from unhiss.base.atomic import write_parts
from unhiss.base.errors import InputError, naming
from unhiss.batch.archives import members
from unhiss.batch.sources import is_clutter
from unhiss_store.blobs import ticking
from unhiss_store.errors import QuotaError
from unhiss_store.items import MAX_SKIPPED_NAMES, add_items, items_for, note_skipped
from unhiss_store.job_types.unpack import UnpackRequest
from unhiss_store.leases import Outcome
from unhiss_store.resources import find_all, stored_bytes
from unhiss_store.submission import check_queue, fill_corpus
from unhiss_store.tables import Corpus, File, Item, Job, Status, new_id
from unhiss_worker.context import Context


def _unpack(context: Context, archive: File, parent_id: str) -> tuple[list[File], list[str]]:
    """The files that may be recordings, stored, and the names of the rest."""
    store, files, skipped = context.store, [], []
    with store.db.read() as session:
        limit = store.settings.max_owner_bytes
        room = limit - stored_bytes(session, archive.owner) if limit else float("inf")
    unpacked = 0
    with naming(archive.name), context.fetch(archive.id) as path:
        for member in members(path, store.settings):
            context.progress(min(1, unpacked / archive.size))
            if is_clutter(member.name, headerless=True):
                skipped.append(member.name)
                continue
            write_parts(copy := context.scratch / new_id(), ticking(member.parts, context.tick))
            files.append(context.keep(copy, member.name, parent_id))
            if (unpacked := unpacked + files[-1].size) > room:
                raise QuotaError(f"{archive.name}: unpacked, it would pass your limit of {limit:,} stored bytes")
    return files, skipped


def unpack_corpus(context: Context, item: Item, request: UnpackRequest) -> Outcome:
    with context.store.db.read() as session:
        uploads = find_all(session, File, context.job.owner, request.uploads)
    files: list[File] = []
    skipped: list[str] = []
    for upload in map(uploads.__getitem__, request.uploads):
        found, left_out = _unpack(context, upload, request.corpus) if upload.is_archive else ([upload], [])
        files += found
        skipped += left_out
    if not files:
        raise InputError("the archives hold no recordings")

    def record(session: Session, _: Job) -> None:
        corpus = session.get_one(Corpus, request.corpus)
        fill_corpus(session, corpus, files)
        corpus.skipped = skipped[:MAX_SKIPPED_NAMES]

    return Outcome(item, Status.SUCCEEDED, rows=[file for file in files if file.id not in uploads], record=record)


def expand_input(context: Context, item: Item, archive: File) -> Outcome:
    """Replace the item by one for each file in it."""
    files, skipped = _unpack(context, archive, context.job.id)
    if not files:
        raise InputError(f"{archive.name}: the archive holds no recordings")
    with context.store.db.read() as session:
        check_queue(context.store, session, context.job.owner, len(files) - 1)

    def record(session: Session, job: Job) -> None:
        add_items(session, job, [each | {"may_skip": True} for each in items_for(files)])
        note_skipped(job, skipped)

    return Outcome(item, None, rows=list(files), record=record)
