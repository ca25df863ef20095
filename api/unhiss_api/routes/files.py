from collections.abc import Iterator
from contextlib import contextmanager

from flask import Response
from pydantic import Field
from sqlalchemy.orm import Session

from unhiss.base.settings import Settings
from unhiss_api.endpoints import endpoint
from unhiss_api.paging import Page, Paging, newest_first
from unhiss_api.schemas import FileView
from unhiss_api.state import owner, owners_turn, store
from unhiss_api.transfer import receive, send_blob
from unhiss_store.resources import find, put_file, recording, remove
from unhiss_store.tables import File, StoredModel


class Naming(Settings, extra="ignore"):
    name: str | None = Field(None, description="The file's name, which may have folders in it.")


class FileSearch(Paging):
    sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$", description="Only files with this content.")
    name: str | None = Field(None, pattern=r"^[^\x00]*$", description="Only files with this name.")


def store_upload(name: str | None) -> tuple[File, dict[str, str]]:
    """Its row, which has yet to be recorded, and the form's other fields."""
    with receive(name, store().settings.max_file_bytes) as upload:
        return put_file(store(), upload.path, owner(), upload.name, None), upload.fields


@contextmanager
def recording_upload(row: File | StoredModel) -> Iterator[Session]:
    with owners_turn(), recording(store(), row) as session:
        yield session


@endpoint("POST", "/v1/files", 201, upload=True)
def upload_file(query: Naming) -> FileView:
    """Upload a recording, or a zip or tar of recordings."""
    file, _ = store_upload(query.name)
    with recording_upload(file) as session:
        session.flush()
        return FileView.model_validate(file)


@endpoint("GET", "/v1/files")
def list_files(query: FileSearch) -> Page[FileView]:
    """List uploads, newest first."""
    wanted = query.model_dump(include={"sha256", "name"}, exclude_none=True)
    conditions = [File.parent_id.is_(None), *(getattr(File, key) == value for key, value in wanted.items())]
    with store().db.read() as session:
        return newest_first(session, File, query, FileView.model_validate, *conditions)


@endpoint("GET", "/v1/files/{id}")
def read_file(id: str) -> FileView:
    """Describe an upload or a result."""
    with store().db.read() as session:
        return FileView.model_validate(find(session, File, owner(), id))


@endpoint("GET", "/v1/files/{id}/content", media="*/*")
def download_file(id: str) -> Response:
    """Download a file, or a Range of it."""
    file = read_file(id)
    return send_blob(file.id, file.name, file.size)


@endpoint("DELETE", "/v1/files/{id}", 204)
def delete_file(id: str) -> None:
    """Delete a file, unless a corpus or a live job uses it."""
    remove(store(), File, owner(), id)
