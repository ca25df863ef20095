"""A small typed client of the HTTP API."""

import base64
import hashlib
import json
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from unhiss.base.atomic import atomic_path, sha256_of, write_parts
from unhiss.base.errors import UnhissError, UsageError
from unhiss.base.progress import ignore
from unhiss.batch.names import safe_name
from unhiss.batch.storage import read_parts
from unhiss_api.schemas import (
    CorpusKind,
    CorpusView,
    EntryView,
    FileView,
    ItemDetail,
    ItemView,
    JobView,
    LocationView,
    ModelView,
    UploadView,
)
from unhiss_store.tables import LIVE

_RETRY_SECONDS = (0.5, 2, 5, 10)
_RESUMABLE_BYTES = 8 * 2**20
_TUS = {"Tus-Resumable": "1.0.0"}


class ApiError(UnhissError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"{detail} (HTTP {status})")
        self.status = status


class UnreachableError(UnhissError):
    """The server did not answer, however often it was asked."""


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    response.read()
    is_problem = response.headers.get("content-type") == "application/problem+json"
    raise ApiError(response.status_code, response.json()["detail"] if is_problem else response.reason_phrase)


class Client:
    """Calls are tried again for a while when the server cannot be reached. The key defaults to UNHISS_API_KEY."""

    def __init__(self, url: str, key: str | None = None) -> None:
        key = (key or os.environ.get("UNHISS_API_KEY", "")).strip()
        if not (key and key.isascii() and key.isprintable()):
            raise UsageError("set UNHISS_API_KEY to a key of the server")
        if not url.startswith(("http://", "https://")):
            raise UsageError("the server's URL must begin with http:// or https://")
        self._url = url.rstrip("/")
        self._http = httpx.Client(base_url=f"{self._url}/v1", headers={"Authorization": f"Bearer {key}"}, timeout=120)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def _with_retries[Reply](self, call: Callable[[], Reply]) -> Reply:
        waits = iter(_RETRY_SECONDS)
        while True:
            try:
                return call()
            except (httpx.TransportError, ApiError) as error:
                if isinstance(error, ApiError) and error.status not in (408, 502, 503, 504):
                    raise
                if (seconds := next(waits, None)) is None:
                    raise UnreachableError(f"cannot reach {self._url}: {error}") from None
                time.sleep(seconds)

    def _call[View: BaseModel](self, view: type[View], method: str, path: str, **options: Any) -> View:
        response = self._with_retries(lambda: _checked(self._http.request(method, path, **options)))
        return view.model_validate_json(response.content)

    def _each[View: BaseModel](self, view: type[View], path: str, **query: str | int) -> Iterator[View]:
        while True:
            page = self._with_retries(lambda: _checked(self._http.get(path, params=query))).json()
            yield from map(view.model_validate, page["items"])
            if not page["next"]:
                return
            query["cursor"] = page["next"]

    def _send[View: BaseModel](self, view: type[View], endpoint: str, path: Path, name: str) -> View:
        with path.open("rb") as file:
            return view.model_validate(_checked(self._http.post(endpoint, params={"name": name}, content=file)).json())

    def upload(self, path: str | PathLike[str], name: str | None = None) -> FileView:
        """Sends nothing if the server has this content under this name already.

        A large file goes on from where it broke off, also in another process or on another day.
        """
        file = Path(path)
        stored_name, digest = safe_name(name or file.name), sha256_of(file)

        def find_or_send() -> FileView | None:
            found = _checked(self._http.get("/files", params={"sha256": digest, "name": stored_name})).json()["items"]
            if found:
                return FileView.model_validate(found[0])
            return self._send(FileView, "/files", file, stored_name) if file.stat().st_size < _RESUMABLE_BYTES else None

        return self._with_retries(find_or_send) or self._send_resumably(file, stored_name, digest)

    def _send_resumably(self, file: Path, name: str, digest: str) -> FileView:
        size, pairs = file.stat().st_size, {"filename": name, "sha256": digest}
        metadata = ",".join(f"{key} {base64.b64encode(value.encode()).decode()}" for key, value in pairs.items())

        def find_or_begin() -> str:
            if begun := next((each for each in self._each(UploadView, "/uploads") if each.metadata == metadata), None):
                return begun.id
            headers = _TUS | {"Upload-Length": str(size), "Upload-Metadata": metadata}
            return _checked(self._http.post("/uploads", headers=headers)).headers["Location"].rpartition("/")[2]

        upload_id, furthest = self._with_retries(find_or_begin), -1

        def send_the_rest() -> int:
            """Returns at once if the last try got anywhere, so that only tries in vain count against the limit."""
            offset = int(_checked(self._http.head(f"/uploads/{upload_id}", headers=_TUS)).headers["Upload-Offset"])
            if offset > furthest or offset == size:
                return offset
            headers = _TUS | {"Upload-Offset": str(offset), "Content-Length": str(size - offset)}
            headers["Content-Type"] = "application/offset+octet-stream"
            with file.open("rb") as content:
                reply = self._http.patch(
                    f"/uploads/{upload_id}", headers=headers, content=read_parts(content, offset, size)
                )
            if reply.status_code == 409:  # Another request has added to it.
                raise httpx.WriteError("the upload moved on")
            return int(_checked(reply).headers["Upload-Offset"])

        while furthest < size:
            furthest = self._with_retries(send_the_rest)
        return self.file(upload_id)

    def upload_model(self, path: str | PathLike[str]) -> ModelView:
        """Its name gets a part of its digest, by which it is found again and not sent twice."""
        name = safe_name(f"{Path(path).stem} {sha256_of(Path(path))[:12]}")
        found = next((model for model in self.models() if model.name == name), None)
        return found or self._with_retries(lambda: self._send(ModelView, "/models", Path(path), name))

    def models(self) -> Iterator[ModelView]:
        return self._each(ModelView, "/models")

    def model(self, name: str) -> ModelView:
        return self._call(ModelView, "GET", f"/models/{quote(name, safe='')}")

    def locations(self) -> Iterator[LocationView]:
        return self._each(LocationView, "/locations")

    def entries(self, location: str, prefix: str = "") -> Iterator[EntryView]:
        """The files and folders directly under a prefix."""
        return self._each(EntryView, f"/locations/{quote(location, safe='')}/entries", prefix=prefix, limit=1000)

    def create_corpus(self, name: str, kind: CorpusKind, files: list[FileView]) -> CorpusView:
        return self._call(
            CorpusView, "POST", "/corpora", json={"name": name, "kind": kind, "files": [f.id for f in files]}
        )

    def submit(self, request: Mapping[str, Any], *, in_place_of: str = "") -> JobView:
        """The same request gives the same job, until that job is deleted. For another, name it as `in_place_of`.

        A request with a `source` or a `destination` always gives a new job, since what lies there changes.
        """
        in_place_of += secrets.token_hex() if request.get("source") or request.get("destination") else ""
        key = hashlib.sha256((json.dumps(request, sort_keys=True) + in_place_of).encode()).hexdigest()
        return self._call(JobView, "POST", "/jobs", json=request, headers={"Idempotency-Key": key})

    def inspect(self, **source: Any) -> Iterator[ItemView]:
        """Inspect `inputs`, a `corpus` or a `source`, and wait. The noisiest come first, each with its `inspection`."""
        return self.items(self.wait(self.submit({"type": "inspect", **source}).id).id, sort="noise")

    def jobs(self, **query: str) -> Iterator[JobView]:
        """Newest first, and only those of a `status`, a `type` or a `file` if you give one."""
        return self._each(JobView, "/jobs", **query)

    def job(self, job_id: str) -> JobView:
        return self._call(JobView, "GET", f"/jobs/{job_id}")

    def wait(self, job_id: str, report: Callable[[JobView], None] = ignore) -> JobView:
        pause = 0.05
        while (job := self.job(job_id)).status in LIVE:
            report(job)
            time.sleep(pause := min(1, 1.2 * pause))
        return job

    def cancel(self, job_id: str) -> JobView:
        return self._call(JobView, "POST", f"/jobs/{job_id}/cancel")

    def retry(self, job_id: str) -> JobView:
        return self._call(JobView, "POST", f"/jobs/{job_id}/retry")

    def items(self, job_id: str, **query: str) -> Iterator[ItemView]:
        """Only those of a `status` if you give one, and with `sort="noise"` the noisiest first."""
        return self._each(ItemView, f"/jobs/{job_id}/items", limit=1000, **query)

    def item(self, job_id: str, item_id: str) -> ItemDetail:
        """With its report's events."""
        return self._call(ItemDetail, "GET", f"/jobs/{job_id}/items/{item_id}")

    def file(self, file_id: str) -> FileView:
        return self._call(FileView, "GET", f"/files/{file_id}")

    def download(self, file_id: str, path: str | PathLike[str]) -> None:
        """The file appears whole or not at all."""

        def fetch() -> None:
            with self._http.stream("GET", f"/files/{file_id}/content") as response, atomic_path(Path(path)) as scratch:
                write_parts(scratch, _checked(response).iter_bytes())

        self._with_retries(fetch)
