import http.client
import json
import socket

import numpy as np
import pytest

from tests.support import signals
from tests.support.service import connect, zip_of
from tests.support.signals import EXAMPLES, wav_bytes

SHORT = wav_bytes(signals.noisy(seconds=0.5))


def test_bad_files_fail_alone_and_name_the_cause(api):
    files = {
        "text.wav": (b"not audio at all" * 50, "not audio"),
        "nan.wav": (wav_bytes(np.r_[np.zeros(8_000), np.nan], subtype="FLOAT"), "0.500 s is NaN"),
        "header.wav": (wav_bytes(np.zeros(0)), "no samples"),
        "slow.wav": (wav_bytes(np.zeros(10), 4_000), "4000 Hz"),
        "cut.zip": (zip_of({"a.wav": SHORT})[:-30], "truncated or damaged"),
        "good.wav": (SHORT, None),
    }
    job = api.finish(api.enhance(*(api.upload(content, name) for name, (content, _) in files.items())))
    assert (job["status"], job["counts"]["failed"]) == ("partial", 5)
    *failed, good = api.items(job["id"])
    assert (good["status"], good["error"]) == ("succeeded", None)
    for item in failed:
        assert item["error"].startswith(f"{item['name']}: ")
        assert files[item["name"]][1] in item["error"]

    api.call("POST", f"/v1/jobs/{job['id']}/retry", 202)
    api.finish(job["id"])
    assert [item["attempts"] for item in api.items(job["id"])] == [2] * 5 + [1]


def test_a_bad_reference_costs_only_the_scores(api):
    inputs = [{"file": api.upload(SHORT, "a.wav"), "reference": api.upload(b"text", "b.wav")}]
    (item,) = api.items(api.finish(api.submit(type="enhance", inputs=inputs))["id"])
    assert len(api.content(item["output"])) == len(SHORT)
    assert "the reference: not audio" in item["metrics"]["output"]["missing"]["si_sdr"]


def test_training_on_unusable_corpora_fails_with_the_cause(api):
    speech = api.corpus("speech", api.upload(EXAMPLES / "clean.flac"))
    for content, name, cause in [
        (wav_bytes(np.zeros(16_000)), "quiet.wav", "quiet.wav: the recording is silent"),
        (zip_of({"notes.txt": b"text"}), "n.zip", "hold no recordings"),
    ]:
        noise = api.corpus("noise", api.upload(content, name))
        job = api.finish(api.submit(type="train", method="nmf", speech=speech, noise=noise))
        assert job["status"] == "failed"
        assert cause in job["error"]


def test_wrong_requests_get_a_problem_that_names_the_cause(api):
    file = api.upload(SHORT, "a.wav")
    speech, noise = api.corpus("speech", file), api.corpus("noise", file)
    train = {"type": "train", "method": "gmm-nmf", "speech": speech, "noise": noise}
    enhance = {"type": "enhance", "inputs": [{"file": file}]}
    for request, status, cause in [
        (train | {"method": "magic"}, 422, "unknown method 'magic'"),
        (train | {"method": "wiener"}, 422, "needs no training"),
        (train | {"settings": {"basis": 3}}, 422, "basis: is not a known setting"),
        (train | {"settings": {"noise_bases": -1}}, 422, "noise_bases"),
        (train | {"speech": noise, "noise": speech}, 422, "where speech is needed"),
        (train | {"speech": None}, 422, "needs clean speech"),
        (enhance | {"model": "absent"}, 404, "no model 'absent'"),
        (enhance | {"model": "/etc/passwd"}, 422, "model"),
        (enhance | {"range": "5:1"}, 422, "END must come after"),
        (enhance | {"inputs": [{"file": "absent"}]}, 404, "no file 'absent'"),
        ({"type": "enhance"}, 422, "either inputs or corpus"),
        ({"type": "unpack", "corpus": speech, "uploads": [file]}, 422, "type"),
    ]:
        response = api.post("/v1/jobs", json=request)
        assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
        assert cause in response.json()["detail"]
    assert api.everything("/v1/jobs") == []


def test_wrong_uploads_store_nothing(api):
    assert "empty" in api.call("POST", "/v1/files", 400, content=b"")["detail"]
    assert "called file" in api.call("POST", "/v1/files", 400, files={"other": SHORT})["detail"]
    assert "not a model" in api.call("POST", "/v1/models", 422, content=SHORT)["detail"]
    assert "loudness" in api.call("POST", "/v1/enhance", 422, files={"file": SHORT}, data={"loudness": 9})["detail"]
    assert api.call("GET", "/v1/account")["stored_bytes"] == 0
    assert "x.wav: not audio" in api.call("POST", "/v1/enhance", 422, files={"file": ("x.wav", b"text")})["detail"]


MULTIPART = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ("Content-Length: 99999", SHORT, 400),
        ("Content-Length: 99999\r\nContent-Type: multipart/form-data; boundary=x", MULTIPART + SHORT, 400),
        ("Transfer-Encoding: chunked", b"%x\r\n%s\r\n" % (len(SHORT), SHORT), 400),
        ("Transfer-Encoding: chunked\r\nContent-Type: multipart/form-data; boundary=x", b"ffff\r\n" + MULTIPART, 400),
        ("Content-Length: 20000001", b"", 413),
    ],
    ids=["raw", "multipart", "chunked", "chunked multipart", "too large"],
)
def test_an_interrupted_upload_is_refused(service, api, headers, body, status):
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        head = f"POST /v1/files?name=a.wav HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {api.key}\r\n{headers}\r\n\r\n"
        connection.sendall(head.encode() + body)
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile("rb").readline().split()[1] == b"%d" % status
    assert api.everything("/v1/files") == []


def test_a_file_that_was_not_uploaded_fails_alone(api):
    good = api.upload(signals.wav_bytes(signals.noisy(seconds=0.5)), "a.wav")
    job_id = api.enhance(good, model="wiener", not_uploaded=[{"name": "../calls/b.wav", "reason": "it is empty"}])
    assert api.finish(job_id)["status"] == "partial"
    api.call("POST", f"/v1/jobs/{job_id}/retry", 202)
    api.finish(job_id)
    (failed,) = api.items(job_id, status="failed")
    assert (failed["error"], failed["notes"]) == ("calls/b.wav: it was not uploaded", ["it is empty"])


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (f"GET /v1/files?name={'%C3%A4' * 1_500} HTTP/1.1", 414),
        (f"GET /v1/files HTTP/1.1\r\nCookie: {'a' * 9_000}", 431),
        ("GET /v1/files HTTP/1.1\r\nA b: c", 400),
        ("GET /v1/files SPEECH/1", 400),
    ],
    ids=["long URL", "long header", "bad header", "bad version"],
)
def test_a_request_that_cannot_be_read_gets_a_problem_too(embedded, head, status):
    with connect(embedded.new_owner(), f"{head}\r\nHost: localhost\r\n\r\n") as connection:
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        assert (reply.status, reply.headers["Content-Type"]) == (status, "application/problem+json")
        assert json.load(reply)["detail"].startswith("the request cannot be read")
