"""Jobs that read and write where the recordings lie."""

import csv
import io
import os
from contextlib import ExitStack
from pathlib import Path

import obstore
import pytest
from sqlalchemy import select

from tests.command.test_command import WIENER, make, run, tree
from tests.support import signals
from tests.support.calls import call
from tests.support.processes import Minio, Redis, wait_for
from tests.support.service import Service
from unhiss import UsageError
from unhiss_cli.client import Client
from unhiss_store import locations
from unhiss_store.tables import File


@pytest.fixture
def service(either_service):
    return either_service


def declare(service, api, name, where, *, read=True, write=True):
    owners = [api.call("GET", "/v1/account")["owner"]]
    locations.declare(service.store, name, str(where), owners * read, owners * write)


@pytest.fixture
def share(service, api, tmp_path, monkeypatch):
    (root := tmp_path / "share").mkdir()
    monkeypatch.chdir(root)
    declare(service, api, "share", root)
    return root


def between(source, destination, location="share", **more):
    places = {"source": {"location": location, "prefix": source}}
    places |= {} if destination is None else {"destination": {"location": location, "prefix": destination}}
    return {"type": "enhance", "model": "wiener"} | places | more


def counts(api, request):
    job = api.finish(api.submit(**request))
    return {name: count for name, count in job["counts"].items() if count} | {"status": job["status"]}


def test_the_second_night_cleans_what_is_new_and_stores_nothing(api, share):
    make({"a.wav": call(1), "day/b.wav": call(2), "day/notes.txt": b"words", "clean/foreign.wav": b"theirs"})
    request = between("", "clean", keep_noise=True)
    job = api.finish(api.submit(**request))
    items = api.items(job["id"])
    assert [(item["source"], item["written"], item["output"]) for item in items] == [
        ("a.wav", "clean/a.wav", None),
        ("day/b.wav", "clean/day/b.wav", None),
    ]
    assert (job["name"], job["skipped"], job["listing"]) == ("share", ["day/notes.txt"], False)
    assert tree("clean") == {"a.wav", "a.noise.wav", "day/b.wav", "day/b.noise.wav", "foreign.wav"}
    assert counts(api, request) == {"unchanged": 2, "skipped": 1, "status": "succeeded"}

    make({"a.wav": call(3), "foreign.wav": call(4)})
    job = api.finish(api.submit(**request))
    assert [job["counts"][name] for name in ("succeeded", "unchanged", "failed")] == [1, 1, 1]
    assert "share/clean/foreign.wav exists already" in job["error"] and str(share) not in job["error"]
    assert Path("clean/foreign.wav").read_bytes() == b"theirs"
    assert api.call("GET", "/v1/account")["stored_bytes"] == 0


def test_a_suffix_an_upload_a_preview_and_browsing(service, api, share):
    make({"in/a.wav": call(1), "in/a/deep.txt": b"words", "in/b.wav": call(2)})
    assert counts(api, between("in", "in", suffix="_clean"))["succeeded"] == 2
    assert counts(api, between("in", "in", suffix="_clean")) == {"unchanged": 2, "skipped": 1, "status": "succeeded"}
    api.finish(api.enhance(api.upload(call(3), "sent/c.wav"), model="wiener", destination={"location": "share"}))
    assert tree("sent") == {"c.wav"}

    (item,) = api.items(api.finish(api.submit(**between("in/a_clean.wav", None, range="0:0.1", transient=True)))["id"])
    assert (item["source"], item["seconds"]) == ("in/a_clean.wav", 0.1) and api.content(item["output"])
    names = [entry["name"] for entry in api.everything("/v1/locations/share/entries", prefix="in", limit=2)]
    assert names == ["in/a.wav", "in/a", "in/a_clean.wav", "in/b.wav", "in/b_clean.wav"]
    part = api.get("/v1/locations/share/content?path=in/b.wav", headers={"Range": "bytes=10-99"})
    assert (part.status_code, part.content) == (206, call(2)[10:100])


def test_nothing_outside_a_location_can_be_reached(service, api, share, tmp_path):
    make({"../private/secret.wav": call(1), "in/a.wav": call(2), "in/way/b.wav": call(3), "out/x": b""})
    links = {"in/file.wav": "../../private/secret.wav", "door": "../private", "in/inner.wav": "a.wav"}
    for name, target in (links | {"in/folder": "../door", "out/way": "../door"}).items():
        Path(name).symlink_to(target)
    for prefix in ("..", "in/../../private", str(tmp_path / "private"), "s3://other/x", "door", "door/new"):
        api.call("POST", "/v1/jobs", 422, json=between(prefix, None))
        api.call("POST", "/v1/jobs", 422, json=between("in", prefix))
        api.call("GET", "/v1/locations/share/entries", 422, params={"prefix": prefix})
        api.call("GET", "/v1/locations/share/content", 422, params={"path": f"{prefix}/secret.wav"})
    items = api.items(api.finish(api.submit(**between("in", "out")))["id"])
    failed = {item["name"] for item in items if "leads out of the location" in (item["error"] or "")}
    assert (failed, tree("out")) == ({"file.wav", "folder", "way/b.wav"}, {"a.wav", "inner.wav", "x"})
    assert os.listdir("../private") == ["secret.wav"]  # noqa: PTH208
    with pytest.raises(UsageError, match="every owner's data"):
        declare(service, api, "all", service.folder)


def test_who_may_do_what_is_checked_at_submission(service, api, share):
    make({"in/a.wav": call(1)})
    other = service.new_owner()
    assert other.everything("/v1/locations") == []
    other.call("POST", "/v1/jobs", 404, json=between("in", None))
    other.call("GET", "/v1/locations/share/content?path=in/a.wav", 404)
    for request, cause in [
        (between("absent", "out"), "share/absent cannot be read"),
        (between("in", "in/a.wav/out"), "share/in/a.wav/out cannot be written"),
        (between("in", "in/"), "would replace the inputs"),
    ]:
        assert cause in api.call("POST", "/v1/jobs", 422, json=request)["detail"]
    declare(service, api, "share", share, write=False)
    assert "may not write" in api.call("POST", "/v1/jobs", 422, json=between("in", "out"))["detail"]
    assert api.everything("/v1/jobs") == [] and tree(".") == {"in/a.wav"}


def test_an_inspection_finds_the_worst(service, api, share):
    speech = signals.noisy(8_000, 3)
    make({f"{name}.wav": signals.wav_bytes(speech + signals.hiss(len(speech), level), 8_000) for name, level in LEVELS})
    make({"=bad.wav": b"text"})
    with Client(service.url, api.key) as client:
        assert [(each.name, each.write) for each in client.locations()] == [("share", True)]
        assert len(list(client.entries("share"))) == 4
        items = list(client.inspect(source={"location": "share"}))
        (job,) = client.jobs()
    worst_first = ["loud.wav", "some.wav", "faint.wav", "=bad.wav"]
    assert [item.name for item in items] == worst_first and items[0].noisiness == -items[0].inspection.snr_db
    assert [item["name"] for item in api.items(job.id, sort="noise", limit=1)] == worst_first
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(api.get(f"/v1/jobs/{job.id}/metrics.csv").text))}
    assert float(rows["loud.wav"]["snr_db"]) == items[0].inspection.snr_db and "not audio" in rows["'=bad.wav"]["error"]
    assert len(tree(".")) == 4


LEVELS = [("faint", 0.0001), ("loud", 0.1), ("some", 0.03)]


@pytest.mark.slow
def test_from_one_prefix_to_another_through_two_workers_of_which_one_is_killed(tmp_path, postgres, monkeypatch):
    def listed(prefix):
        return {each["path"].removeprefix(prefix): each for page in bucket.list(prefix) for each in page}

    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        stack.callback((minio := Minio(tmp_path)).kill)
        stack.callback((redis := Redis(tmp_path)).kill)
        bucket, variables = minio.bucket(), minio.variables | {"UNHISS_LEASE_SECONDS": "4"}
        variables |= {"UNHISS_BROKER_URL": redis.url, "UNHISS_DATABASE_URL": postgres.new_database()}
        names = {f"{number % 3}/{number}.wav" for number in range(39)} | {"a b#%2e%2e+é?.wav"}
        for number, name in enumerate(sorted(names)):
            obstore.put(bucket, f"calls/in/{name}", call(number))
        obstore.put(bucket, "calls/index.wav", call(0))  # Its name begins as the prefix does.
        service = stack.enter_context(Service(tmp_path, **variables))
        api = service.new_owner()
        owner = api.call("GET", "/v1/account")["owner"]
        service.run("locations", "add", "calls", "s3://audio/calls", "--read", owner, "--write", owner)
        service.run("locations", "add", "none", "s3://no-such-bucket", "--read", owner, "--write", owner)
        request = between("in", "out", "calls")
        api.call("POST", "/v1/jobs", 422, json=request | {"destination": {"location": "none"}})
        entries = api.everything("/v1/locations/calls/entries", prefix="in", limit=2)
        assert [entry["name"] for entry in entries] == ["in/0", "in/1", "in/2", "in/a b#%2e%2e+é?.wav"]

        job_id, first = api.submit(**request), service.add_worker()
        wait_for(lambda: listed("calls/out/"), 300, "a worker to start and write")
        first.kill()
        service.add_worker()
        job = api.finish(job_id, 400)
        assert (job["status"], job["counts"]["succeeded"], job["counts"]["total"]) == ("succeeded", 40, 40)
        before = listed("calls/out/")
        assert before.keys() == names and len(listed("unhiss/")) == 1  # The installation's marker.
        with service.database.read() as session:
            assert session.scalars(select(File)).all() == []

        obstore.put(bucket, "calls/in/0/0.wav", call(1000))
        obstore.put(bucket, "calls/in/0/3.wav", call(1001))
        obstore.put(bucket, "calls/out/0/3.wav", b"an edit")
        assert counts(api, request) == {"total": 2, "succeeded": 1, "failed": 1, "unchanged": 38, "status": "partial"}
        assert {name for name, each in listed("calls/out/").items() if each != before[name]} == {"0/0.wav", "0/3.wav"}

        # The command knows the service's work, and goes between buckets and disks.
        obstore.delete(bucket, "calls/out/0/3.wav")
        done = run("enhance", "s3://audio/calls/in", "-o", "s3://audio/calls/out/", *WIENER, **minio.variables)
        assert done.stderr.splitlines()[-1] == "39 unchanged, 1 cleaned"
        run("enhance", "s3://audio/calls/index.wav", "-o", "here/one.flac", *WIENER, **minio.variables)
        run("enhance", "here", "-o", "s3://audio/back", *WIENER, **minio.variables)
        assert listed("back/").keys() == {"one.flac"}
        assert len(run("inspect", "s3://audio/calls/in/1", "--json", **minio.variables).stdout.splitlines()) == 13
