"""Uploads that resume, by version 1.0.0 of the tus protocol."""

import base64
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flask import Response, request
from werkzeug.exceptions import (
    BadRequest,
    ClientDisconnected,
    MethodNotAllowed,
    PreconditionFailed,
    RequestEntityTooLarge,
    UnsupportedMediaType,
)
from werkzeug.http import http_date

from unhiss_api.endpoints import endpoint
from unhiss_api.paging import Page, Paging, newest_first
from unhiss_api.schemas import UploadView
from unhiss_api.state import owner, store
from unhiss_api.transfer import upload_name
from unhiss_store import uploads
from unhiss_store.errors import ConflictError, NotFoundError
from unhiss_store.resources import find, remove
from unhiss_store.tables import File, Upload

PATH = "/v1/uploads"
VERSION = "1.0.0"
HEADERS = {"Tus-Resumable": VERSION, "Tus-Version": VERSION, "Cache-Control": "no-store"}
"""For every reply under PATH."""
_MEDIA_TYPE = "application/offset+octet-stream"
_PART_BYTES = 64 * 2**20  # The most that is lost if the API itself is killed.

_under_way: dict[tuple[str, str], tuple[socket.socket | None, threading.Event]] = {}
_lock = threading.Lock()


@contextmanager
def _alone_with(upload_id: str, *, reads_body: bool = False) -> Iterator[None]:
    """A client that is back has given up its last request, which may not have noticed. End it, and keep what it got."""
    key, ours = (owner(), upload_id), (request.environ["gunicorn.socket"] if reads_body else None, threading.Event())
    while True:
        with _lock:
            connection, ended = earlier = _under_way.setdefault(key, ours)
            if earlier is ours:
                break
            if connection:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RD)
        ended.wait()
    try:
        yield
    finally:
        with _lock:
            del _under_way[key]
        ended.set()


def _check_version() -> None:
    if request.headers.get("Tus-Resumable") != VERSION:
        raise PreconditionFailed(f"send the header Tus-Resumable: {VERSION}")


def _number(header: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text := request.headers.get(header, "")):
        raise BadRequest(f"send {header}, as a number of bytes")
    return int(text)


def _metadata(text: str) -> dict[str, str]:
    try:
        pairs = (pair.strip().partition(" ") for pair in text.split(",") if pair.strip())
        return {key: base64.b64decode(value, validate=True).decode(errors="replace") for key, _, value in pairs}
    except ValueError:
        raise BadRequest("Upload-Metadata is pairs of a key and a value in base64, with commas between") from None


def _state(upload: Upload, status: int) -> Response:
    headers = {"Upload-Offset": str(upload.offset), "Upload-Length": str(upload.size)}
    headers |= {"Upload-Metadata": upload.tus_metadata} if upload.tus_metadata else {}
    headers |= {"Upload-Expires": http_date(upload.expires_at)} if upload.offset < upload.size else {}
    return Response(status=status, headers=headers)


def _find(upload_id: str) -> Upload:
    """One that has become a file is complete. If that last step was interrupted, it is taken now."""
    with store().db.read() as session:
        try:
            upload = find(session, Upload, owner(), upload_id)
        except NotFoundError as missing:
            with suppress(NotFoundError):
                size = find(session, File, owner(), upload_id).size
                return Upload(id=upload_id, size=size, offset=size)
            raise missing
    if upload.offset == upload.size:
        uploads.finish(store(), upload)
    return upload


@endpoint("OPTIONS", PATH, 204)
def describe_uploads() -> Response:
    """Learn what of the tus protocol is supported."""
    limit = str(store().settings.max_file_bytes)
    return Response(status=204, headers={"Tus-Extension": "creation,expiration,termination", "Tus-Max-Size": limit})


@endpoint("POST", PATH, 201)
def begin_upload() -> Response:
    """Begin an upload that can resume.

    Send `Tus-Resumable: 1.0.0` with each of these calls, and here `Upload-Length` and `Upload-Metadata`, with
    `filename` and if you like `sha256`. `Location` names the upload. Once complete, it is the file with the same id.
    """
    _check_version()
    size, limit = _number("Upload-Length"), store().settings.max_file_bytes
    if size > limit:
        raise RequestEntityTooLarge(f"the upload has {size:,} bytes; the limit is {limit:,}")
    if not size:
        raise BadRequest("the file is empty")
    metadata = _metadata(text := request.headers.get("Upload-Metadata", ""))
    name, sha256 = upload_name(metadata.get("filename") or metadata.get("name")), metadata.get("sha256", "").lower()
    if not (re.fullmatch("([0-9a-f]{64})?", sha256) and text.isascii() and text.isprintable()):
        raise BadRequest("Upload-Metadata has keys in ASCII, and sha256 as 64 hexadecimal digits")
    upload = Upload(owner=owner(), name=name, size=size, offset=0, tus_metadata=text, sha256=sha256 or None)
    response = _state(uploads.begin(store(), upload), 201)
    response.headers["Location"] = f"{PATH}/{upload.id}"
    return response


@endpoint("GET", PATH)
def list_uploads(query: Paging) -> Page[UploadView]:
    """List the uploads that are unfinished, newest first."""
    with store().db.read() as session:
        return newest_first(session, Upload, query, UploadView.model_validate)


@endpoint("HEAD", PATH + "/{upload_id}", waits=True)
def read_upload(upload_id: str) -> Response:
    """Learn from `Upload-Offset` where to go on."""
    _check_version()
    with _alone_with(upload_id):
        return _state(_find(upload_id), 200)


@endpoint("PATCH", PATH + "/{upload_id}", 204, waits=True)
def continue_upload(upload_id: str) -> Response:
    """Send more, from `Upload-Offset`, as `application/offset+octet-stream`. If it breaks off, what arrived is kept."""
    _check_version()
    if request.mimetype != _MEDIA_TYPE:
        raise UnsupportedMediaType(f"send the body as {_MEDIA_TYPE}")
    offset = _number("Upload-Offset")
    with _alone_with(upload_id, reads_body=True):
        upload = _find(upload_id)
        if offset != upload.offset:
            raise ConflictError(f"the upload has {upload.offset:,} bytes; go on from there")
        if offset + (request.content_length or 0) > upload.size:
            raise RequestEntityTooLarge(f"this would pass the upload's length of {upload.size:,} bytes")
        with store().scratch() as folder:
            while wanted := min(_PART_BYTES, upload.size - upload.offset):
                if received := _receive(folder / "part", wanted):
                    upload = uploads.append(store(), upload, folder / "part")
                if received < wanted:
                    break
        if offset < upload.offset == upload.size:
            uploads.finish(store(), upload)
    return _state(upload, 204)


def _receive(path: Path, most: int) -> int:
    """Until the body ends, breaks off or stalls."""
    with path.open("wb") as file:
        while file.tell() < most:
            try:
                data = request.stream.read(min(2**16, most - file.tell()))
            except OSError, ClientDisconnected:
                break
            if not file.write(data):
                break
        return file.tell()


@endpoint("DELETE", PATH + "/{upload_id}", 204, waits=True)
def delete_upload(upload_id: str) -> None:
    """Give up an unfinished upload. One that gets nothing for a day is deleted anyway."""
    _check_version()
    with _alone_with(upload_id):
        remove(store(), Upload, owner(), upload_id)


@endpoint("POST", PATH + "/{upload_id}", 204, waits=True)
def override_method(upload_id: str) -> Response | None:
    """For clients that cannot send PATCH or DELETE: name it in `X-HTTP-Method-Override`."""
    match request.headers.get("X-HTTP-Method-Override"):
        case "PATCH":
            return continue_upload(upload_id)
        case "DELETE":
            delete_upload(upload_id)
            return None
    raise MethodNotAllowed(["HEAD", "PATCH", "DELETE"], "X-HTTP-Method-Override must be PATCH or DELETE")
