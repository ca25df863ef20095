"""Uploads that arrive in parts. Each part is a stored file, so any API process can take the next one."""

from pathlib import Path

from sqlalchemy import delete, select

from unhiss.base.atomic import write_parts
from unhiss.base.errors import InputError
from unhiss_store.errors import ConflictError, NotFoundError
from unhiss_store.resources import changing, check_room, find, put_file, recording, remove
from unhiss_store.store import Store
from unhiss_store.tables import File, Now, Upload

LIFETIME_SECONDS = 24 * 3600


def begin(store: Store, upload: Upload) -> Upload:
    store.db.check_room()
    with changing(store, upload.owner) as session:
        check_room(store, session, upload.owner, upload.size)
        upload.expires_at = session.scalars(select(Now())).one() + LIFETIME_SECONDS
        session.add(upload)
    return upload


def append(store: Store, upload: Upload, path: Path) -> Upload:
    """Add the file at `path`, unless another request has added to the upload since this row was read."""
    part = put_file(store, path, upload.owner, f"{upload.offset:020}", upload.id)
    with recording(store, part) as session:
        now = find(session, Upload, upload.owner, upload.id)
        if now.offset != upload.offset:
            raise ConflictError(f"another request has brought the upload to {now.offset:,} bytes")
        now.offset += part.size
        now.expires_at = session.scalars(select(Now())).one() + LIFETIME_SECONDS
    return now


def finish(store: Store, upload: Upload) -> None:
    """Turn a complete upload into the file with its id. It may be tried again, and by several at once."""
    parts = select(File.id).where(File.parent_id == upload.id).order_by(File.name)
    with store.db.read() as session:
        part_ids = session.scalars(parts).all()
    try:
        with store.scratch() as folder:
            write_parts(whole := folder / "upload", (data for each in part_ids for data in store.blobs.read(each)))
            if whole.stat().st_size != upload.size:
                raise FileNotFoundError
            file = put_file(store, whole, upload.owner, upload.name, None, file_id=upload.id)
    except FileNotFoundError:
        with store.db.read() as session:
            if session.get(File, upload.id):
                return
        remove(store, Upload, upload.owner, upload.id)
        raise NotFoundError("a part of the upload has been lost; begin it again") from None
    if upload.sha256 not in (None, file.sha256):
        remove(store, Upload, upload.owner, upload.id)
        raise InputError("what arrived does not have the sha256 that was stated; did the file change meanwhile?")
    with changing(store, upload.owner) as session:
        if not session.get(File, upload.id):
            session.delete(find(session, Upload, upload.owner, upload.id))
            session.execute(delete(File).where(File.parent_id == upload.id))
            session.add(file)
    store.blobs.delete(part_ids)
