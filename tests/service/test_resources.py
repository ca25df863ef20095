import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from sqlalchemy import insert, select, update

from tests.support import signals
from tests.support.models import model_of
from tests.support.processes import wait_for
from tests.support.service import Caller, Service, zip_of
from unhiss_store.tables import File, Item, Job, new_id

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


def test_a_job_whose_corpus_was_deleted_cannot_be_retried(tmp_path):
    with Service(tmp_path, workers=0) as service, service.new_owner() as api:
        corpus = api.corpus("recordings", api.upload(zip_of({"a.wav": SHORT}), "a.zip"))
        job_id = api.submit(type="enhance", corpus=corpus)
        with service.database.read() as session:
            unpacking = session.scalar(select(Job.id).where(Job.type == "unpack"))
        for each in (job_id, unpacking):
            api.call("POST", f"/v1/jobs/{each}/cancel")
        api.call("DELETE", f"/v1/corpora/{corpus}", 204)
        assert "has been deleted" in api.call("POST", f"/v1/jobs/{job_id}/retry", 409)["detail"]
        assert api.job(job_id)["status"] == "canceled"


def test_delete_cancel_and_retry_at_once_each_get_a_proper_answer(api):
    file = api.upload(SHORT, "a.wav")
    with ThreadPoolExecutor(6) as pool:
        for _ in range(8):
            path = f"/v1/jobs/{api.enhance(file, pool='gpu')}"
            api.call("POST", f"{path}/cancel")
            calls = [("DELETE", path), ("POST", f"{path}/retry"), ("POST", f"{path}/cancel")] * 2
            statuses = [reply.status_code for reply in pool.map(lambda call: api.request(*call), calls)]
            assert set(statuses) <= {200, 202, 204, 404, 409}
            assert statuses.count(204) == (api.get(path).status_code == 404)


@pytest.mark.parametrize("export", ["archive", "metrics.csv"])
def test_an_export_whose_job_is_deleted_meanwhile_breaks_off(embedded, export):
    """Each is larger than the sockets can hold. No file goes missing, so only the rows can tell."""
    api = embedded.new_owner()
    job_id = api.finish(api.enhance(api.upload(SHORT, "a.wav"), model="wiener"))["id"]
    first, last = api.upload(bytes(19_000_000), "first.wav"), api.upload(b"x", "last.wav")
    outputs = [first, *[None] * 3_000, last]
    with embedded.database.write() as session:
        rows = [{"job_id": job_id, "name": "x" * 5_000, "status": "failed", "output_id": each} for each in outputs]
        session.execute(insert(Item), rows)
    with api.stream("GET", f"/v1/jobs/{job_id}/{export}") as response:
        parts = response.iter_raw()
        next(parts)
        api.call("DELETE", f"/v1/jobs/{job_id}", 204)
        with pytest.raises(httpx.RemoteProtocolError):
            list(parts)


@pytest.mark.slow
def test_ten_thousand_files_of_one_name_make_a_corpus_and_an_archive(tmp_path):
    """Were it quadratic, each would take minutes."""
    with Service(tmp_path, workers=0) as service, service.new_owner() as api:
        ids, owner = [new_id() for _ in range(10_000)], api.call("GET", "/v1/account")["owner"]
        for file_id in ids:
            (folder := tmp_path / "data" / "blobs" / "v1" / file_id[-2:]).mkdir(exist_ok=True)
            (folder / file_id).write_bytes(b"x")
        with service.database.write() as session:
            session.execute(
                insert(File), [{"id": i, "owner": owner, "name": "a.wav", "size": 1, "sha256": ""} for i in ids]
            )
        api.timeout = 30
        api.corpus("recordings", *ids)
        job_id = api.enhance(*ids)
        with service.database.write() as session:
            session.execute(update(Item).values(output_id=Item.file_id))
        assert api.archive(job_id).keys() == {"a.wav", *(f"a ({number}).wav" for number in range(2, 10_001))}
