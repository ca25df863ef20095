"""Bytes in and out, in flat memory."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO
from urllib.parse import quote

from flask import Response, request
from werkzeug.exceptions import BadRequest, ClientDisconnected, RequestEntityTooLarge
from werkzeug.formparser import FormDataParser

from unhiss.base.atomic import write_parts
from unhiss.batch.names import safe_name
from unhiss.batch.storage import PART_BYTES
from unhiss_api.state import owner, store
from unhiss_store.errors import NotFoundError
from unhiss_store.resources import check_room
from unhiss_store.tables import new_id

Read = Callable[[int, int], Iterator[bytes]]
_MAX_FORM_PARTS = 64
_MAX_NAME = 1024
_INTERRUPTED = "the upload was interrupted; nothing was stored"
# Only types that a browser plays or shows, never one that it would run.
_MEDIA_TYPES = {"mp3": "audio/mpeg", "m4a": "audio/mp4", "opus": "audio/ogg", "mp4": "video/mp4", "png": "image/png"}
_MEDIA_TYPES |= {name: f"audio/{name}" for name in ("aac", "aiff", "flac", "ogg", "wav", "webm")}


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str
    fields: dict[str, str]
    """Those of the form, if it came in one."""


@contextmanager
def receive(name: str | None, limit: int) -> Iterator[Upload]:
    """The request's multipart `file`, or else its whole body, in a scratch file."""
    stated = request.content_length
    if stated and stated > limit:
        raise RequestEntityTooLarge(f"the upload has {stated:,} bytes; the limit is {limit:,}")
    request.max_content_length = limit + 1
    with store().db.read() as session:
        check_room(store(), session, owner(), stated or 0)
    with store().scratch() as folder:
        path, fields = folder / "upload", dict[str, str]()
        if request.mimetype == "multipart/form-data":
            part_name, fields = _receive_form(folder, path)
            name, stated = name or part_name, None
        else:
            write_parts(path, _parts(request.stream))
        size = path.stat().st_size
        if size < (stated or 0):  # gunicorn ends the stream as if nothing had happened.
            raise BadRequest(_INTERRUPTED)
        if size > limit:
            raise RequestEntityTooLarge(f"the upload has more than the limit of {limit:,} bytes")
        if not size:
            raise BadRequest("the file is empty")
        yield Upload(path, upload_name(name), fields)


def upload_name(name: str | None) -> str:
    return safe_name((name or "")[-_MAX_NAME:])


def _receive_form(folder: Path, path: Path) -> tuple[str | None, dict[str, str]]:
    """Write the part called file to `path`. Returns its name, and the other fields."""
    with ExitStack() as stack:

        def new_file(*_: object, **__: object) -> IO[bytes]:
            return stack.enter_context((folder / new_id()).open("w+b"))

        parser = FormDataParser(new_file, request.max_form_memory_size, max_form_parts=_MAX_FORM_PARTS)
        _, form, parts = parser.parse(request.stream, request.mimetype, request.content_length, request.mimetype_params)
    files = parts.getlist("file")
    if len(files) != 1:
        raise BadRequest("send one file in the part called file" + ("" if files else f"; if you did, {_INTERRUPTED}"))
    Path(files[0].stream.name).rename(path)
    return files[0].filename, form.to_dict()


def _parts(stream: IO[bytes]) -> Iterator[bytes]:
    try:
        while part := stream.read(PART_BYTES):
            yield part
    except OSError, ClientDisconnected:
        raise BadRequest(_INTERRUPTED) from None


def begun[Part](parts: Iterator[Part]) -> Iterator[Part]:
    """With its first part made already, so that what goes wrong at once is answered with a status.

    What goes wrong later breaks the connection, which no client can take for the whole.
    """
    return chain(list(islice(parts, 1)), parts)


def as_attachment(response: Response, name: str) -> Response:
    name = name.rpartition("/")[2]
    plain = re.sub(r'[^ -~]|["\\%]', "_", unicodedata.normalize("NFC", name))
    response.headers["Content-Disposition"] = (
        f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    )
    return response


def send_bytes(read: Read, name: str, size: int, version: str) -> Response:
    media_type = _MEDIA_TYPES.get(name.rpartition(".")[2].lower(), "application/octet-stream")
    response = Response(iter(()), mimetype=media_type)
    response.content_length = size
    response.set_etag(version)
    response.make_conditional(request, accept_ranges=True, complete_length=size)
    start, stop = (response.content_range.start, response.content_range.stop) if response.content_range else (0, size)
    response.response = begun(read_whole(read, start or 0, stop or 0))
    return as_attachment(response, name)


def send_blob(blob_id: str, name: str, size: int) -> Response:
    try:
        return send_bytes(partial(store().blobs.read, blob_id), name, size, blob_id)
    except FileNotFoundError:
        raise NotFoundError("the file has been deleted") from None


def read_whole(read: Read, start: int, stop: int) -> Iterator[bytes]:
    for part in read(start, stop):
        start += len(part)
        yield part
    if start < stop:
        raise OSError("a file is shorter than it was")
