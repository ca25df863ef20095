"""Uploads that resume, and what deleting frees."""

import base64
import csv
import io
import random
import socket
import socketserver
import threading
import zipfile
from contextlib import suppress

import pytest
from sqlalchemy import update

from tests.support import signals
from tests.support.calls import call
from tests.support.processes import wait_for
from tests.support.service import connect, request_head, zip_of
from unhiss_cli import client as client_module
from unhiss_store.tables import Upload
from unhiss_worker import sweeper

TUS = {"Tus-Resumable": "1.0.0"}
BYTES = TUS | {"Content-Type": "application/offset+octet-stream"}
CONTENT = random.Random(0).randbytes(9 * 2**20)


@pytest.fixture
def service(either_service):
    return either_service


def begin(api, size, status=201, **metadata):
    pairs = ",".join(f"{key} {base64.b64encode(value.encode()).decode()}" for key, value in metadata.items())
    response = api.post("/v1/uploads", headers=TUS | {"Upload-Length": str(size), "Upload-Metadata": pairs})
    assert response.status_code == status
    return response.headers.get("Location")


def send(api, url, offset, content, status=204):
    api.call("PATCH", url, status, headers=BYTES | {"Upload-Offset": str(offset)}, content=content)


def offset_of(api, url):
    return int(api.head(url, headers=TUS).raise_for_status().headers["Upload-Offset"])


class BreakingLink(socketserver.ThreadingTCPServer):
    """To a port on loopback. Each connection breaks once it has carried `most` bytes there."""

    daemon_threads = True

    def __init__(self, port, most):
        link, self.carried = self, 0

        def pass_back(server, client):
            with suppress(OSError):
                while data := server.recv(2**16):
                    client.sendall(data)

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
                    (thread := threading.Thread(target=pass_back, args=(server, self.request), daemon=True)).start()
                    left = most
                    while left and (data := self.request.recv(min(left, 2**16))):
                        server.sendall(data)
                        left, link.carried = left - len(data), link.carried + len(data)
                    if not left:
                        self.request.shutdown(socket.SHUT_RDWR)
                    server.shutdown(socket.SHUT_WR)
                    thread.join()

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.mark.slow
def test_a_stock_client_resumes_an_upload_that_was_cut_half_way(embedded):
    from tusclient.client import TusClient
    from tusclient.exceptions import TusCommunicationError

    api = embedded.new_owner()
    headers = {"Authorization": f"Bearer {api.key}"}
    with BreakingLink(embedded.port, len(CONTENT) // 2) as link:
        first = TusClient(f"{link.url}/v1/uploads", headers).uploader(
            file_stream=io.BytesIO(CONTENT), metadata={"filename": "é/take 1.wav"}
        )
        with pytest.raises(TusCommunicationError):
            first.upload()
    url = first.url.replace(link.url, embedded.url)
    wait_for(lambda: api.everything("/v1/uploads")[0]["offset"] > 0.45 * len(CONTENT))
    second = TusClient(f"{embedded.url}/v1/uploads", headers).uploader(file_stream=io.BytesIO(CONTENT), url=url)
    assert 0.45 < second.offset / len(CONTENT) < 0.5
    second.upload()
    (file,) = api.everything("/v1/files")
    assert (file["name"], url.endswith(file["id"]), api.content(file["id"]) == CONTENT) == ("é/take 1.wav", True, True)
    assert api.call("GET", "/v1/account")["stored_bytes"] == offset_of(api, url) == len(CONTENT)


def test_our_client_gets_through_a_link_that_keeps_breaking(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(client_module, "_RETRY_SECONDS", (0.05, 0.5, 2, 5))
    api = embedded.new_owner()
    (tmp_path / "a.wav").write_bytes(CONTENT)
    with BreakingLink(embedded.port, 2**20) as link, client_module.Client(link.url, api.key) as client:
        assert api.content(client.upload(tmp_path / "a.wav").id) == CONTENT  # No one connection could carry it.


def test_a_client_that_is_back_ends_its_silent_request_and_keeps_what_that_sent(service, api):
    url = begin(api, 300_000)
    headers = ["Content-Length: 300000", "Upload-Offset: 0", *(f"{name}: {value}" for name, value in BYTES.items())]
    with connect(api, request_head(f"PATCH {url}", api.key, *headers)) as silent:
        silent.sendall(CONTENT[:200_000])
        # The server is receiving. Up to 128 KiB may still be in its buffer.
        wait_for(lambda: any(path.stat().st_size > 50_000 for path in service.store.scratch_root.glob("*/part")))
        offset = offset_of(api, url)
    assert 50_000 < offset <= 200_000
    send(api, url, offset, CONTENT[offset:300_000])
    assert api.content(url.rpartition("/")[2]) == CONTENT[:300_000]


def test_what_the_protocol_forbids_changes_nothing(service, api):
    assert "termination" in api.options("/v1/uploads").headers["Tus-Extension"]
    api.call("POST", "/v1/uploads", 412, headers={"Upload-Length": "5"})
    api.call("POST", "/v1/uploads", 400, headers=TUS | {"Upload-Length": "5", "Upload-Metadata": "name ?"})
    for size, status in ((0, 400), (-1, 400), (10**9, 413)):
        begin(api, size, status)
    url = begin(api, 5)
    send(api, url, 0, b"abc")
    send(api, url, 0, b"abc", 409)
    send(api, url, 3, b"def", 413)
    send(other := service.new_owner(), url, 3, b"de", 404)
    assert {other.request(method, url, headers=TUS).status_code for method in ("HEAD", "DELETE")} == {404}
    assert other.everything("/v1/uploads") == []
    api.call("PATCH", url, 415, headers=TUS | {"Upload-Offset": "3"}, content=b"de")
    assert (offset_of(api, url), api.everything("/v1/files")) == (3, [])
    api.call("POST", url, 204, headers=TUS | {"X-HTTP-Method-Override": "DELETE"})
    send(api, begin(api, 2, sha256="0" * 64), 0, b"ab", 422)

    send(api, begin(api, 5), 0, b"abc")
    with service.database.write() as session:
        session.execute(update(Upload).values(expires_at=1))
    sweeper.tidy(service.store)
    assert (api.everything("/v1/uploads"), api.call("GET", "/v1/account")["stored_bytes"]) == ([], 0)


def test_deleting_a_job_can_free_the_uploads_that_nothing_else_uses(api):
    own, shared, in_corpus = (api.upload(call(1), f"{name}.wav") for name in "abc")
    api.corpus("noise", in_corpus)
    api.enhance(shared, pool="gpu")
    api.finish(api.enhance(own, model="wiener", range="0:0.1", transient=True))
    job_id, size = api.finish(api.enhance(own, shared, in_corpus, model="wiener"))["id"], len(call(1))
    assert api.call("GET", f"/v1/jobs/{job_id}/storage") == {"results_bytes": 3 * size, "uploads_bytes": size}
    api.call("DELETE", f"/v1/jobs/{job_id}?uploads=true", 204)
    assert {file["id"] for file in api.everything("/v1/files")} == {shared, in_corpus}
    assert api.call("GET", "/v1/account")["stored_bytes"] == 2 * size


def test_in_a_folder_a_zip_keeps_its_place_a_document_is_skipped_and_a_damaged_member_fails_alone(embedded):
    api = embedded.new_owner()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("damaged.wav", b"content")
        archive.writestr("good.wav", call(1))
    files = [api.upload(packed.getvalue().replace(b"content", b"CONTENT"), "may/week 1.zip")]
    files.append(api.upload(zip_of({"word/media/sound.wav": call(1)}), "may/notes.docx"))
    inputs = [{"file": file, "skip_if_not_audio": True} for file in files]
    for source in ({"inputs": inputs}, {"corpus": api.corpus("recordings", *files)}):
        job = api.finish(api.submit(type="enhance", model="wiener", **source))
        assert (job["status"], job["skipped"]) == ("partial", ["may/notes.docx"])
        assert "may/week 1/damaged.wav: the archive is truncated or damaged" in job["error"]
        assert api.archive(job["id"]).keys() == {"may/week 1/good.wav"}


@pytest.mark.slow
def test_a_report_is_in_the_items_the_csv_and_the_labels(embedded, tmp_path, monkeypatch):
    from tests.command.test_command import WIENER, make, run

    api, speech = embedded.new_owner(), signals.noisy(seconds=3)
    clipped = signals.wav_bytes((speech / abs(speech).max() * 3).clip(-0.9, 0.9))
    job_id = api.finish(api.enhance(api.upload(clipped, "é.wav"), model="wiener", max_attenuation=9))["id"]
    (item,) = api.items(job_id)
    assert (item["report"]["model"], item["report"]["settings"]) == ("wiener", {"max_attenuation": 9})
    events = api.call("GET", f"/v1/jobs/{job_id}/items/{item['id']}")["report"]["events"]
    assert item["event_counts"]["clipping"] and len(events) == sum(item["event_counts"].values())
    (row,) = csv.DictReader(io.StringIO(api.get(f"/v1/jobs/{job_id}/metrics.csv").text))
    assert "clipping: " in row["events"] and float(row["input_lufs"]) == item["report"]["input_lufs"]
    labels = api.get(f"/v1/jobs/{job_id}/items/{item['id']}/labels").text
    assert "\tclipping repaired" in labels

    monkeypatch.chdir(tmp_path)
    make({"é.wav": clipped})
    options = ["--max-attenuation", 9, "--labels", "--server", embedded.url]
    run("enhance", "é.wav", "-o", "out.wav", *WIENER, *options, UNHISS_API_KEY=api.key)
    assert (tmp_path / "out.labels.txt").read_text() == labels
