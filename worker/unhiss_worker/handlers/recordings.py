"""What the handlers share that take one recording at a time, wherever it lies."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from unhiss.base.errors import InputError, naming
from unhiss.batch.archives import is_archive
from unhiss.batch.sources import is_stray
from unhiss.batch.storage import Input
from unhiss_store.items import note_skipped
from unhiss_store.job_types.recordings import RecordingsRequest
from unhiss_store.leases import Outcome
from unhiss_store.tables import File, Item
from unhiss_worker.context import Context
from unhiss_worker.handlers.unpack import expand_input

# The last file that was cut in pieces. From S3, each piece would otherwise fetch the whole of it.
_kept: dict[tuple[str, int, str], Input] = {}
_keeping = ExitStack()


def drop_kept_recording() -> None:
    _kept.clear()
    _keeping.close()


def handle_recording(
    context: Context, item: Item, request: RecordingsRequest, work: Callable[[Input], Outcome]
) -> Outcome:
    """An archive is replaced by its files, and a stray file is skipped."""
    try:
        with naming(item.name), _recording(context, item, request) as source:
            archive = _row(context, item) if item.file_id and is_archive(source.path, item.name) else None
            if not (archive and archive.is_archive):
                return work(source)
    except InputError as error:
        if item.may_skip and is_stray(item.name, error):
            return Outcome(item, None, record=lambda _, job: note_skipped(job, [item.name]))
        raise
    return expand_input(context, item, archive)


@contextmanager
def _recording(context: Context, item: Item, request: RecordingsRequest) -> Iterator[Input]:
    if item.problem:
        raise InputError(item.problem)
    if not item.task:
        with _opened(context, item, request, context.scratch) as source:
            yield source
        return
    if request.source:
        context.location(request.source.location)  # It may have been withdrawn.
    if (key := (item.job_id, item.parent_id or item.id, item.task["stamp"])) not in _kept:
        drop_kept_recording()
        _kept[key] = _keeping.enter_context(_opened(context, item, request, context.store.scratch_root))
    yield _kept[key]


@contextmanager
def _opened(context: Context, item: Item, request: RecordingsRequest, scratch: Path) -> Iterator[Input]:
    with ExitStack() as stack:
        if not request.source:
            yield Input(stack.enter_context(context.fetch(item.file_id, scratch)), f"file {item.file_id}", "stored")
            return
        location = context.location(request.source.location)
        try:
            source = stack.enter_context(
                location.storage.opened(location.address(item.source or ""), scratch, context.tick)
            )
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(f"cannot be read: {error.strerror}") from None
        yield source


def _row(context: Context, item: Item) -> File:
    with context.store.db.read() as session:
        return session.get_one(File, item.file_id)
