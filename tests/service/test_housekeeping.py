"""Webhooks, limits, retention and orphans."""

import base64
import hmac
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from sqlalchemy import update

from tests.support import signals
from tests.support.processes import wait_for
from tests.support.service import Service, zip_of
from unhiss.base.errors import UsageError
from unhiss_store.addresses import is_public, refuse_plainly_private
from unhiss_store.settings import ServiceSettings
from unhiss_store.store import Store
from unhiss_store.tables import File, Job, new_id
from unhiss_worker import sweeper, webhooks

SHORT = signals.wav_bytes(signals.noisy(seconds=0.5))
WIENER = {"model": "wiener"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    limits = {"UNHISS_MAX_OWNER_BYTES": "100000", "UNHISS_MAX_OWNER_QUEUED": "3"}
    hooks = {"UNHISS_ALLOW_PRIVATE_WEBHOOKS": "true", "UNHISS_WEBHOOK_RETRY_SECONDS": "0.1"}
    with Service(tmp_path_factory.mktemp("housekeeping"), workers=1, **limits, **hooks) as running:
        yield running


@pytest.fixture
def receiver():
    """On loopback. It answers with each of `statuses` in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0))
            self.send_header("Location", "/redirected")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses = [], [200]
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_a_webhook_is_signed_retried_and_not_redirected(api, receiver):
    receiver.statuses = [500, 307, 204]
    job_id = api.enhance(api.upload(SHORT, "a.wav"), webhook=f"http://127.0.0.1:{receiver.server_port}/hook", **WIENER)
    wait_for(lambda: api.job(job_id)["webhook"] == {"attempts": 3, "outcome": "delivered"})
    assert [path for path, _, _ in receiver.calls] == ["/hook"] * 3
    assert len({headers["webhook-id"] for _, headers, _ in receiver.calls}) == 1
    _, headers, body = receiver.calls[-1]
    secret = base64.b64decode(api.call("GET", "/v1/account")["webhook_secret"].removeprefix("whsec_"))
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(secret, signed, "sha256")).decode()
    assert json.loads(body)["data"].items() >= {"id": job_id, "status": "succeeded"}.items()


def test_which_addresses_count_as_private():
    """The check alone: nothing here opens a connection."""
    private = (
        "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1 fd00::1"
    )
    disguised = "::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: ::10.0.0.1"
    assert [address for address in f"{private} {disguised}".split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1"]))
    for host in ("localhost", "a.localhost.", "[::1]"):
        with pytest.raises(UsageError):
            refuse_plainly_private(host)


def test_loopback_is_refused_by_default_however_it_is_named(embedded, receiver, monkeypatch):
    api, port = embedded.new_owner(), receiver.server_port
    request = {"type": "enhance", "inputs": [{"file": api.upload(SHORT, "a.wav")}]}
    for host in ("127.0.0.1", "2130706433", "localhost"):
        assert (
            "private"
            in api.call("POST", "/v1/jobs", 422, json=request | {"webhook": f"http://{host}:{port}/"})["detail"]
        )

    asked, resolve = [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: asked.append(host) or resolve("127.0.0.1", *a, **k)
    )
    url = httpx.URL(f"http://hooks.example:{port}/")
    with pytest.raises(UsageError, match="private"):
        webhooks.post(url, b"{}", {}, allow_private=False)
    assert receiver.calls == []
    asked.clear()
    assert webhooks.post(url, b"{}", {}, allow_private=True) == 200
    assert asked.count("hooks.example") == 1  # So a later answer cannot differ from the one that was checked.
    assert receiver.calls[0][1]["Host"] == f"hooks.example:{port}"


def test_limits_are_per_owner(service, api):
    file = api.upload(SHORT, "a.wav")
    assert "100,000 stored bytes" in api.call("POST", "/v1/files", 429, content=bytes(90_000))["detail"]
    api.enhance(file, file, pool="gpu")
    request = {"type": "enhance", "inputs": [{"file": file}] * 2}
    assert "3 unfinished items" in api.call("POST", "/v1/jobs", 429, json=request)["detail"]

    other = service.new_owner()
    job = other.finish(other.enhance(other.upload(zip_of({"big.wav": bytes(200_000)}), "a.zip")))
    assert "unpacked, it would pass your limit" in job["error"]
    job = other.finish(other.enhance(other.upload(signals.wav_bytes(signals.noisy(seconds=2)), "a.wav"), **WIENER))
    assert "would pass your limit" in job["error"]


def test_retention_is_off_by_default_and_orphans_are_collected(service, api):
    def tidy(**settings):
        sweeper.tidy(store := Store(ServiceSettings(data_dir=service.folder / "data", **settings)))
        return store

    kept, in_corpus = api.upload(SHORT, "a.wav"), api.upload(SHORT, "b.wav")
    api.corpus("noise", in_corpus)
    job_id = api.finish(api.enhance(kept, **WIENER))["id"]
    (output,) = (item["output"] for item in api.items(job_id))
    with service.database.write() as session:
        session.execute(update(Job).where(Job.id == job_id).values(finished_at=1))
        session.execute(update(File).where(File.id.in_([kept, in_corpus])).values(created_at=1))
    (service.folder / "orphan").write_bytes(b"x")
    tidy().blobs.put(orphan := new_id(), service.folder / "orphan")

    tidy()
    assert {kept, in_corpus, output, orphan} <= service.blobs()
    tidy(orphan_hours=0)
    assert {kept, in_corpus, output, orphan} - service.blobs() == {orphan}
    tidy(retention_days=30)
    assert {kept, in_corpus, output} & service.blobs() == {in_corpus}
