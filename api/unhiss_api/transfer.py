"""Bytes in and out, in flat memory."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote

from flask import Response, request
from werkzeug.exceptions import BadRequest, ClientDisconnected, RequestEntityTooLarge
from werkzeug.wsgi import FileWrapper

from unhiss.base.atomic import write_parts
from unhiss.batch.archives import safe_name
from unhiss_api.state import owner, store
from unhiss_store.errors import NotFoundError
from unhiss_store.resources import check_room

_PART_BYTES = 2**20
_MOST_DISCARDED_BYTES = 64 * 2**20
_MAX_NAME = 1024
_INTERRUPTED = "the upload was interrupted; nothing was stored"
# Only types that a browser plays or shows, never one that it would run.
_MEDIA_TYPES = {"mp3": "audio/mpeg", "m4a": "audio/mp4", "opus": "audio/ogg", "mp4": "video/mp4", "png": "image/png"}
_MEDIA_TYPES |= {name: f"audio/{name}" for name in ("aac", "aiff", "flac", "ogg", "wav", "webm")}


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str


@contextmanager
def receive(name: str | None, limit: int) -> Iterator[Upload]:
    """The request's multipart `file`, or else its whole body, in a scratch file."""
    stated = request.content_length
    if stated and stated > limit:
        raise RequestEntityTooLarge(f"the upload has {stated:,} bytes; the limit is {limit:,}")
    request.max_content_length = limit + 1
    with store().db.read() as session:
        check_room(store(), session, owner(), stated or 0)
    stream: IO[bytes] = request.stream
    if request.mimetype == "multipart/form-data":
        files = request.files.getlist("file")
        if len(files) != 1:
            raise BadRequest(
                "send one file in the part called file" + ("" if files else f"; if you did, {_INTERRUPTED}")
            )
        stream, name, stated = files[0].stream, name or files[0].filename, None

    with store().scratch() as folder:
        write_parts(folder / "upload", _parts(stream))
        size = (folder / "upload").stat().st_size
        if size < (stated or 0):  # gunicorn ends the stream as if nothing had happened.
            raise BadRequest(_INTERRUPTED)
        if size > limit:
            raise RequestEntityTooLarge(f"the upload has more than the limit of {limit:,} bytes")
        if not size:
            raise BadRequest("the file is empty")
        yield Upload(folder / "upload", safe_name((name or "")[-_MAX_NAME:]))


def _parts(stream: IO[bytes]) -> Iterator[bytes]:
    try:
        while part := stream.read(_PART_BYTES):
            yield part
    except (OSError, ClientDisconnected):
        raise BadRequest(_INTERRUPTED) from None


def discard_body() -> None:
    """Most clients read no reply until they have sent everything, and would see a reset in place of the reason."""
    if (request.content_length or 0) <= _MOST_DISCARDED_BYTES:
        with suppress(OSError):
            for _ in range(_MOST_DISCARDED_BYTES // _PART_BYTES):
                if not request.input_stream.read(_PART_BYTES):
                    break


def as_attachment(response: Response, name: str) -> Response:
    name = name.rpartition("/")[2]
    plain = re.sub(r'[^ -~]|["\\%]', "_", unicodedata.normalize("NFC", name))
    response.headers["Content-Disposition"] = (
        f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    )
    return response


def send_blob(blob_id: str, name: str, size: int) -> Response:
    try:
        blob = store().blobs.open(blob_id)
    except FileNotFoundError:
        raise NotFoundError("the file has been deleted") from None
    media_type = _MEDIA_TYPES.get(name.rpartition(".")[2].lower(), "application/octet-stream")
    response = Response(FileWrapper(blob, _PART_BYTES), mimetype=media_type, direct_passthrough=True)
    response.content_length = size
    response.set_etag(blob_id)
    response.make_conditional(request, accept_ranges=True, complete_length=size)
    return as_attachment(response, name)
