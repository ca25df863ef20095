"""Turns and pieces. The test is the worker here, and takes one claim at a time, so the order is certain."""

import io
from collections import Counter
from types import SimpleNamespace

import pytest
import soundfile
from sqlalchemy import select, true, update

import unhiss
from tests.command.test_command import make
from tests.service.test_locations import between, declare
from tests.support import signals
from tests.support.calls import call
from tests.support.service import Service
from unhiss_store import leases
from unhiss_store.items import tally
from unhiss_store.tables import File, Job, Lease, Now, Worker, new_id
from unhiss_worker.execution import work_through

RATE = 8_000
LONG = signals.wav_bytes(signals.noisy(RATE, 20), RATE, "FLOAT")


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def alone(request, tmp_path_factory):
    variables = {"UNHISS_PIECE_SECONDS": "5", "UNHISS_LEASE_SECONDS": "600", "UNHISS_MAX_ATTEMPTS": "2"}
    if request.param == "postgresql":
        variables["UNHISS_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with Service(tmp_path_factory.mktemp("sharing"), workers=0, **variables) as service:
        yield service


@pytest.fixture
def worker(alone):
    def claim():
        return leases.claim(alone.store, worker_id)

    def work(turns=1000):
        """The jobs that it has served, in order."""
        served = []
        while len(served) < turns and (taken := claim()):
            work_through(alone.store, taken, "cpu")
            served.append(taken.job.id)
        return served

    with alone.database.write() as session:
        session.add(Worker(id=(worker_id := new_id()), host="here", pool="cpu", slots=1, cores=1, expires_at=1e12))
    yield SimpleNamespace(claim=claim, work=work, lose=lambda: leases.take_back(alone.store, true()))
    leases.take_back(alone.store, true())
    work()


def samples(api, job_id):
    (item,) = api.items(job_id)
    return soundfile.read(io.BytesIO(api.content(item["output"])))[0]


def figure(api, name):
    return float(next(line for line in api.get("/metrics").text.splitlines() if line.startswith(name)).split()[-1])


def test_neither_many_jobs_nor_a_long_file_makes_another_owner_wait(alone, worker):
    busy, other = alone.new_owner(), alone.new_owner()
    short = busy.upload(call(1), "a.wav")
    for file in (busy.upload(LONG, "long.wav"), *[short] * 5):
        busy.enhance(file, model="wiener")
    worker.work(2)
    theirs = [other.enhance(other.upload(call(2), "b.wav"), model="wiener") for _ in range(2)]
    assert worker.work(3)[::2] == theirs
    preview = busy.enhance(short, range="0:0.1", transient=True, model="wiener")
    assert worker.work(1) == [preview]


def test_a_preview_takes_the_spare_place_at_once_and_a_clip_when_the_slots_are_stuck(alone, worker, monkeypatch):
    monkeypatch.setattr("unhiss_store.turns._PATIENCE_SECONDS", 1000)
    api = alone.new_owner()
    short = api.upload(call(1), "a.wav")
    api.enhance(short, short, model="wiener")
    assert worker.claim()
    api.enhance(api.upload(bytes(5_000_000), "large"), model="wiener")
    clip, preview = api.enhance(short, model="wiener"), api.enhance(short, range="0:1", transient=True, model="wiener")
    assert worker.work() == [preview]
    with alone.database.write() as session:
        session.execute(update(Lease).values(created_at=Now() - 2000))
    assert worker.work() == [clip]


def test_pieces_join_to_the_same_result_and_a_lost_worker_costs_one(alone, worker, tmp_path):
    api, seconds = alone.new_owner(), 'unhiss_audio_seconds_total{type="enhance"}'
    before, job_id = figure(api, seconds), api.enhance(api.upload(LONG, "long.wav"), model="wiener", loudness=-20)
    worker.work(3)  # The cut, and two of the four pieces.
    job = api.job(job_id)
    assert (job["counts"]["total"], job["counts"]["running"], len(api.items(job_id))) == (1, 1, 1)
    assert 0.3 < job["progress"] < 0.5 and api.call("GET", "/v1/account")["stored_bytes"] == len(LONG)
    assert worker.claim()
    worker.lose()
    assert api.call("POST", f"/v1/jobs/{job_id}/cancel")["counts"]["canceled"] == 1
    api.call("POST", f"/v1/jobs/{job_id}/retry", 202)
    assert len(worker.work()) == 3  # The other two, and the join.

    (tmp_path / "long.wav").write_bytes(LONG)
    unhiss.enhance(
        tmp_path / "long.wav", tmp_path / "whole.wav", model="wiener", options=unhiss.EnhanceOptions(loudness=-20)
    )
    assert signals.snr(soundfile.read(tmp_path / "whole.wav")[0], samples(api, job_id)) > 40
    with alone.database.read() as session:
        assert session.scalars(select(File.name).where(File.parent_id == job_id)).all() == ["long.wav"]
        assert alone.blobs() == set(session.scalars(select(File.id))) and session.get(Job, job_id).total == 1
    api.call("DELETE", f"/v1/jobs/{job_id}", 204)
    assert figure(api, seconds) - before == 20 and figure(api, 'unhiss_speed{type="enhance"}') > 0


def test_a_piece_that_keeps_killing_its_worker_fails_its_file_once(alone, worker):
    api, failures = alone.new_owner(), 'unhiss_failures_total{cause="worker_lost"}'
    before, job_id = figure(api, failures), api.enhance(api.upload(LONG, "long.wav"), model="wiener")
    worker.work(2)
    for _ in range(2):
        assert worker.claim()
        worker.lose()
    worker.work()
    job = api.job(job_id)
    assert (job["status"], job["counts"]["total"], figure(api, failures) - before) == ("failed", 1, 1)
    assert "crashed" in job["error"] and api.call("GET", f"/v1/jobs/{job_id}/storage")["results_bytes"] == 0
    api.call("POST", f"/v1/jobs/{job_id}/retry", 202)
    worker.work()
    assert len(samples(api, job_id)) == 20 * RATE


def test_in_a_location_a_file_that_changes_between_pieces_fails_and_one_that_is_written_counts(alone, worker, tmp_path):
    api = alone.new_owner()
    declare(alone, api, "share", tmp_path)
    (tmp_path / "long.wav").write_bytes(LONG)
    job_id = api.submit(**between("", "out"))
    assert (api.job(job_id)["listing"], api.job(job_id)["counts"]["total"], api.items(job_id)) == (True, 0, [])
    worker.work(3)
    (tmp_path / "long.wav").write_bytes(call(1))
    worker.work()
    assert "changed while it was being read" in api.job(job_id)["error"] and not (tmp_path / "out/long.wav").exists()

    api.call("POST", f"/v1/jobs/{job_id}/retry", 202)
    late = worker.claim()
    worker.lose()
    work_through(alone.store, late, "cpu")  # It writes the output, and cannot record that.
    written = (tmp_path / "out/long.wav").stat().st_ino
    worker.work()
    (item,) = api.items(job_id, status="succeeded")
    assert (item["report"]["seconds"], (tmp_path / "out/long.wav").stat().st_ino) == (0.25, written)


def test_work_begins_before_a_listing_ends(alone, worker, tmp_path, monkeypatch):
    for name in ("_FIRST_BATCH", "_LATER_BATCH"):
        monkeypatch.setattr(f"unhiss_worker.handlers.listing.{name}", 3)
    api, names = alone.new_owner(), [f"{number // 4}/{number:02}.wav" for number in range(12)]
    declare(alone, api, "share", tmp_path)
    make({tmp_path / "in" / name: call(1) for name in names})
    job_id = api.submit(**between("in", "out"))
    worker.work(3)
    job = api.job(job_id)
    assert job["listing"] and 0 < job["counts"]["succeeded"] < job["counts"]["total"] < 12
    worker.work()
    assert [item["name"] for item in api.items(job_id, status="succeeded")] == names and not api.job(job_id)["listing"]


def test_counts_are_of_one_moment_even_if_a_piece_ends_while_they_are_read(alone, worker):
    api = alone.new_owner()
    job_id = api.enhance(api.upload(LONG, "long.wav"), model="wiener")
    worker.work(1)
    with alone.database.read() as session:
        job = session.get(Job, job_id)
        worker.work(1)
        assert +Counter(tally(session, job).counts) == {"running": 1} and min(tally(session, job).counts.values()) == 0
    api.call("POST", f"/v1/jobs/{job_id}/cancel")
