import re

import httpx
import pytest

from tests.support import signals
from tests.support.models import model_of
from tests.support.processes import wait_for
from tests.support.service import Caller, zip_of

SHORT = signals.wav_bytes(signals.noisy(seconds=0.5))


@pytest.fixture
def things(api, tmp_path):
    """One of each kind, by its path."""
    model_of("nmf").save(tmp_path / "model")
    file = api.upload(zip_of({"a.wav": SHORT}), "a.zip")
    corpus = api.corpus("recordings", file)
    model = api.call("POST", "/v1/models", 201, content=(tmp_path / "model").read_bytes())["id"]
    job = api.finish(api.submit(type="enhance", corpus=corpus, keep_noise=True))["id"]
    return {"jobs": job, "corpora": corpus, "files": file, "models": model}


def test_the_first_start_prints_a_key_that_works(embedded):
    key = re.search(r"UNHISS_API_KEY=(\S+)", embedded.logs())[1]
    assert Caller(embedded.url, key).call("GET", "/v1/account")["owner"] == "admin"
    assert "listening on http://127.0.0.1:" in embedded.logs()


def test_every_v1_endpoint_needs_a_key(service):
    paths = httpx.get(f"{service.url}/openapi.json").json()["paths"]
    guarded = [(method, path) for path in paths for method in paths[path] if path.startswith("/v1")]
    assert len(guarded) > 20
    with Caller(service.url, "unh_wrong") as stranger:
        assert {stranger.request(method, path).status_code for method, path in guarded} == {401}


def test_a_key_is_stored_hashed_and_can_be_revoked(service):
    key = service.run("keys", "create", "Zoë")
    caller = Caller(service.url, key)
    caller.upload(SHORT, "a.wav")
    with service.database.read() as session:
        assert key[12:] not in str(session.connection().exec_driver_sql("SELECT * FROM keys").all())
    assert key not in service.logs()
    hint = next(line.split()[0] for line in service.run("keys", "list").splitlines() if "Zoë" in line)
    service.run("keys", "revoke", hint)
    caller.call("GET", "/v1/files", 401)


def test_an_owner_can_neither_see_nor_use_anothers_things(service, api, things):
    other = service.new_owner()
    paths = other.call("GET", "/openapi.json")["paths"]
    for path, methods in paths.items():
        if "{id}" in path:
            for method in methods:
                other.call(
                    method, path.format(id=things[path.split("/")[2]], item=api.items(things["jobs"])[0]["id"]), 404
                )
    for kind in things:
        assert [each for each in other.everything(f"/v1/{kind}") if not each.get("bundled")] == []
    own = {"file": other.upload(SHORT, "a.wav")}
    for request in [
        {"inputs": [{"file": things["files"]}]},
        {"inputs": [own | {"reference": api.items(things["jobs"])[0]["output"]}]},
        {"corpus": things["corpora"]},
        {"inputs": [own], "model": things["models"]},
    ]:
        other.call("POST", "/v1/jobs", 404, json={"type": "enhance"} | request)
    other.call("POST", "/v1/corpora", 404, json={"name": "x", "kind": "noise", "files": [things["files"]]})


def test_deleting_removes_the_bytes(service, api, things):
    (item,) = api.items(things["jobs"])
    blobs = {things["files"], things["models"], item["input"], item["output"], item["noise"]}
    assert blobs <= service.blobs()
    for kind, thing in things.items():
        api.call("DELETE", f"/v1/{kind}/{thing}", 204)
        api.call("GET", f"/v1/{kind}/{thing}", 404)
    assert not blobs & service.blobs()


def test_what_a_live_job_uses_cannot_be_deleted(api):
    file, held = api.upload(SHORT, "a.wav"), api.upload(SHORT, "b.wav")
    corpus = api.corpus("recordings", held)
    jobs = [api.enhance(file, pool="gpu"), api.submit(type="enhance", corpus=corpus, pool="gpu")]
    assert api.job(jobs[0])["waiting_for"] == "a gpu worker; none is running"
    for path in (f"files/{file}", f"corpora/{corpus}", f"jobs/{jobs[0]}", f"files/{held}"):
        api.call("DELETE", f"/v1/{path}", 409)
    for job in jobs:
        assert api.call("POST", f"/v1/jobs/{job}/cancel")["counts"]["canceled"] == 1
    for path in (f"files/{file}", f"corpora/{corpus}", f"jobs/{jobs[0]}", f"files/{held}"):
        api.call("DELETE", f"/v1/{path}", 204)


def test_an_idempotency_key_gives_one_job(api):
    request = {"type": "enhance", "inputs": [{"file": api.upload(SHORT, "a.wav")}]}
    first, second = (api.call("POST", "/v1/jobs", 202, json=request, headers={"Idempotency-Key": "k"}) for _ in "12")
    assert [job["id"] for job in api.everything("/v1/jobs")] == [first["id"]] == [second["id"]]
    api.call("POST", "/v1/jobs", 409, json=request | {"format": "mp3"}, headers={"Idempotency-Key": "k"})


def test_lists_come_in_pages_and_content_in_ranges(api):
    files = [api.upload(SHORT, f"{number}.html") for number in range(5)]
    assert [file["id"] for file in api.everything("/v1/files", limit=2)] == files[::-1]
    response = api.get(f"/v1/files/{files[0]}/content", headers={"Range": "bytes=100-199"})
    assert (response.status_code, response.content) == (206, SHORT[100:200])
    assert response.headers["content-type"] == "application/octet-stream"


def test_probes_and_metrics_tell_the_state(service, api):
    api.finish(api.enhance(api.upload(SHORT, "a.wav")))
    assert all(api.call("GET", "/readyz")["checks"].values())
    assert [worker["pool"] for worker in api.everything("/v1/workers")] == ["cpu"]
    metrics = httpx.get(f"{service.url}/metrics").text
    assert re.search(r'unhiss_items{status="succeeded"} [1-9]', metrics)
    job_id = api.everything("/v1/jobs")[0]["id"]
    wait_for(lambda: f'"job": "{job_id}", "ms"' in service.logs(), what="the worker's log line")
