"""A running service, and a caller of its API."""

import io
import socket
import subprocess
import zipfile
from functools import cached_property
from pathlib import Path

import httpx

from tests.support.processes import UNHISS, Process, clean_environment, free_port, wait_for
from unhiss_store import keys
from unhiss_store.database import Database
from unhiss_store.settings import ServiceSettings
from unhiss_store.store import Store

ENDED = ("succeeded", "partial", "failed", "canceled")


class Service:
    """`unhiss serve`. With a broker among the variables it is the API alone, and `add_worker` gives it workers."""

    def __init__(self, folder, *, workers=None, command=UNHISS, **variables):
        self.folder, self.command, self.port = folder, command, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = clean_environment(UNHISS_DATA_DIR=str(folder / "data"), **variables)
        arguments = ["serve", "--port", self.port, *([] if workers is None else ["--workers", workers])]
        self.server = Process([*command, *arguments], folder / "serve.log", self.port, env=self.environment, cwd=folder)
        self.workers, self._owners = [], 0
        # The port opens before the welcome is printed and the API has loaded.
        httpx.get(f"{self.url}/healthz", timeout=120)

    def add_worker(self, pool="cpu", slots=1, **variables):
        log = self.folder / f"worker-{len(self.workers)}.log"
        command = [*self.command, "worker", "--pool", pool, "--slots", slots, "--cores", slots]
        self.workers.append(Process(command, log, env=self.environment | variables, cwd=self.folder))
        return self.workers[-1]

    def run(self, *arguments):
        done = subprocess.run(
            [*self.command, *map(str, arguments)], env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def new_owner(self):
        self._owners += 1
        with self.database.write() as session:
            return Caller(self.url, keys.create(session, f"owner-{self._owners}"))

    @cached_property
    def database(self):
        return Database(self.environment.get("UNHISS_DATABASE_URL", f"sqlite:///{self.folder}/data/unhiss.db"))

    @cached_property
    def store(self):
        """As one of its own processes would open it."""
        ours = {
            name.removeprefix("UNHISS_").lower(): value
            for name, value in self.environment.items()
            if name.startswith("UNHISS_")
        }
        return Store(ServiceSettings(**ours))

    def blobs(self):
        return {path.name for path in (self.folder / "data" / "blobs").glob("*/*/*") if path.name.strip("0")}

    def logs(self):
        return "".join(process.log.read_text() for process in (self.server, *self.workers))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (*self.workers, self.server):
            process.kill()


class Caller(httpx.Client):
    def __init__(self, url, key):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=120)
        self.key = key

    def call(self, method, path, status=200, **options):
        response = self.request(method, path, **options)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    def upload(self, content, name=None):
        name, content = (name or content.name, content.read_bytes()) if isinstance(content, Path) else (name, content)
        return self.call("POST", "/v1/files", 201, params={"name": name}, content=content)["id"]

    def corpus(self, kind, *file_ids):
        return self.call("POST", "/v1/corpora", 201, json={"name": kind, "kind": kind, "files": file_ids})["id"]

    def submit(self, **request):
        return self.call("POST", "/v1/jobs", 202, json=request)["id"]

    def enhance(self, *file_ids, **options):
        return self.submit(type="enhance", inputs=[{"file": each} for each in file_ids], **options)

    def job(self, job_id):
        return self.call("GET", f"/v1/jobs/{job_id}")

    def finish(self, job_id, seconds=180):
        return wait_for(lambda: (job := self.job(job_id))["status"] in ENDED and job, seconds, "the job to end")

    def everything(self, path, **query):
        page = self.call("GET", path, params=query)
        return page["items"] + (self.everything(path, **query | {"cursor": page["next"]}) if page["next"] else [])

    def items(self, job_id, **query):
        return self.everything(f"/v1/jobs/{job_id}/items", **query)

    def content(self, file_id):
        return self.get(f"/v1/files/{file_id}/content").raise_for_status().content

    def archive(self, job_id):
        with zipfile.ZipFile(io.BytesIO(self.get(f"/v1/jobs/{job_id}/archive").content)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}


def connect(api, text=""):
    """A connection of its own, on which `text` has been sent."""
    connection = socket.create_connection(("127.0.0.1", api.base_url.port), timeout=60)
    connection.sendall(text.encode())
    return connection


def request_head(line, key, *headers):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: x", f"Authorization: Bearer {key}", *headers, "", ""])


def begin_upload(api, size, key=None):
    return connect(api, request_head("POST /v1/files?name=a", key or api.key, f"Content-Length: {size}"))


def status_on(connection):
    return int(connection.makefile("rb").readline().split()[1])


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content.read_bytes() if isinstance(content, Path) else content)
    return buffer.getvalue()
