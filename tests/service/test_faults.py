"""Whatever breaks, every accepted item ends exactly once, with a whole output or a stated error."""

import io
import os
import shutil
import signal
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import numpy as np
import pytest
import redis
import safetensors.numpy
import soundfile
from sqlalchemy import select

from tests.support import signals
from tests.support.models import QUICK
from tests.support.processes import Redis, descendants, is_listening, is_running, on_start, small_disk, wait_for
from tests.support.service import Service, begin_upload, zip_of
from tests.support.signals import EXAMPLES, wav_bytes
from unhiss_store.dispatch import Dispatcher
from unhiss_store.tables import File, Job, Lease

pytestmark = pytest.mark.slow

FILES = 40
RECORDING = wav_bytes(signals.noisy(8_000, 40), 8_000)
CRASH_BYTES, HANG_BYTES = 20_044, 20_046
# Stands for a decoder that crashes or hangs: it acts when a worker opens a stored file of a certain size.
POISON = f"""
import ctypes, os, sys
def hook(event, arguments):
    if event == "open" and "unhiss_worker" in sys.argv[0] and "/blobs/" in str(arguments[0]):
        size = os.path.exists(arguments[0]) and os.path.getsize(arguments[0])
        if size == {CRASH_BYTES}:
            os.kill(os.getpid(), 9)
        if size == {HANG_BYTES}:
            ctypes.PyDLL(None).sleep(600)
sys.addaudithook(hook)
"""
LIKE_MACOS = """
import sys
if "unhiss_worker.celery_worker" in sys.orig_argv:
    import billiard
    billiard.set_start_method("spawn")
"""
# Stands for another program that is still filling the disk: it takes the first room that `serve` frees once it listens.
TAKES_FREED_ROOM = """
import contextlib, os, sys
def truncate_and_fill(path, size, truncate=os.truncate):
    os.truncate = truncate
    truncate(path, size)
    with contextlib.suppress(OSError), open(path.with_name("filler"), "ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
def hook(event, arguments):
    if event == "socket.bind" and "serve" in sys.argv:
        os.truncate = truncate_and_fill
sys.addaudithook(hook)
"""
both = pytest.mark.parametrize("kind", ["embedded", "scaled"])


@pytest.fixture
def start(tmp_path, request):
    def start(kind, **variables):
        variables = {"UNHISS_LEASE_SECONDS": "4"} | variables
        rig = SimpleNamespace()
        if kind == "scaled":
            rig.postgres, rig.redis = request.getfixturevalue("postgres"), Redis(tmp_path)
            stack.callback(rig.redis.kill)
            variables |= {"UNHISS_BROKER_URL": rig.redis.url, "UNHISS_DATABASE_URL": rig.postgres.new_database()}
        rig.service = stack.enter_context(Service(tmp_path, workers=0 if kind == "scaled" else 1, **variables))
        rig.worker = rig.service.add_worker() if kind == "scaled" else rig.service.server
        rig.api = rig.service.new_owner()
        return rig

    with ExitStack() as stack:
        yield start


def submit(rig, files=FILES):
    archive = zip_of({f"{number}.wav": RECORDING for number in range(files)})
    return rig.api.enhance(rig.api.upload(archive, "all.zip"), model="wiener")


def under_way(rig):
    """A job that has done some files and is in the middle of others."""
    job_id = submit(rig)
    counts = wait_for(lambda: (now := rig.api.job(job_id)["counts"])["succeeded"] and now["running"] and now)
    assert counts["queued"]
    return job_id


def column(rig, attribute):
    with rig.service.database.read() as session:
        return session.scalars(select(attribute)).all()


def assert_whole(rig, job_id, files=FILES):
    job, items = rig.api.finish(job_id), rig.api.items(job_id)
    assert (job["status"], job["counts"]["succeeded"], job["counts"]["total"]) == ("succeeded", files, files)
    outputs = rig.api.archive(job_id)
    assert sorted(outputs) == sorted(item["name"] for item in items) == sorted(f"{n}.wav" for n in range(files))
    (output,) = set(outputs.values())
    assert soundfile.info(io.BytesIO(output)).frames == 40 * 8_000
    assert column(rig, File.parent_id).count(job_id) == 2 * files  # Each input, and one output.
    return items


@both
def test_kill_of_a_child(start, kind):
    rig = start(kind, UNHISS_LEASE_SECONDS="600")  # The supervisor sees the death, and need not wait.
    job_id = under_way(rig)
    (pid,) = wait_for(lambda: column(rig, Lease.pid))
    assert pid in descendants(rig.worker.popen.pid)
    os.kill(pid, signal.SIGKILL)
    assert_whole(rig, job_id)


@both
def test_kill_of_a_whole_worker(start, kind):
    rig = start(kind)
    job_id = under_way(rig)
    rig.worker.kill()
    rig.worker.start()
    assert_whole(rig, job_id)


@both
def test_kill_of_a_supervisor_alone_leaves_no_child_behind(start, kind):
    rig = start(kind)
    job_id = under_way(rig)
    children = descendants(rig.worker.popen.pid)
    rig.worker.popen.kill()
    wait_for(lambda: not any(map(is_running, children)), what="the children to end")
    rig.worker.start()
    assert_whole(rig, job_id)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_killed_service_frees_its_port_at_once_and_its_scratch_files_at_the_next_start(tmp_path, workers):
    def scratch_files():
        return {path for path in (tmp_path / "data" / "scratch").rglob("*") if path.is_file()}

    with (
        Service(tmp_path, workers=workers) as service,
        service.new_owner() as api,
        begin_upload(api, 9 * 2**20) as upload,
    ):
        upload.sendall(bytes(3 * 2**20))
        wait_for(lambda: any(path.stat().st_size for path in scratch_files()))
        children = descendants(service.server.popen.pid)
        service.server.popen.kill()
        # The open upload would hold up a gentle stop for 15 s.
        wait_for(lambda: not any(map(is_running, children)), 10, "the children to end")
        assert not is_listening(service.port)
        service.server.start()
        wait_for(lambda: not scratch_files(), 30, "the scratch files to go")


def test_kill_of_the_api(start):
    rig = start("scaled")
    job_id = under_way(rig)
    rig.service.server.kill()
    wait_for(lambda: column(rig, Job.status) == ["succeeded"])
    rig.service.server.start()
    assert_whole(rig, job_id)


@both
def test_a_graceful_stop_hands_the_work_back_at_once(start, kind):
    rig = start(kind, UNHISS_LEASE_SECONDS="600")
    job_id = under_way(rig)
    rig.worker.stop()
    assert (rig.worker.popen.returncode, column(rig, Lease.id), column(rig, Job.running)) == (0, [], [0])
    assert "vanished" not in rig.service.logs()
    rig.worker.start()
    assert_whole(rig, job_id)
    assert rig.service.blobs() == set(column(rig, File.id))


@both
def test_a_frozen_worker_that_wakes_after_its_lease_changes_nothing(start, kind):
    rig = start(kind)
    job_id = under_way(rig)
    # Not while it holds a lock: a frozen process keeps SQLite's for as long as it lasts, and PostgreSQL's a minute.
    with rig.service.database.write() as session:
        session.scalars(select(Job).with_for_update()).all()
        if kind == "embedded":
            frozen = session.scalars(select(Lease.pid)).all()
        else:
            frozen = [rig.worker.popen.pid, *descendants(rig.worker.popen.pid)]
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
    if kind == "scaled":
        rig.service.add_worker()
    before = assert_whole(rig, job_id)
    for pid in frozen:
        os.kill(pid, signal.SIGCONT)
    wait_for(lambda: rig.service.blobs() == set(column(rig, File.id)), what="the late outputs to be discarded")
    assert_whole(rig, submit(rig, 2), 2)
    assert assert_whole(rig, job_id) == before


def test_redis_restarted_and_flushed(start):
    rig = start("scaled")
    running = under_way(rig)
    rig.redis.kill()
    assert rig.api.call("GET", "/readyz", 503)["checks"] == {"database": True, "storage": True, "broker": False}
    assert_whole(rig, running)
    unannounced = submit(rig, 3)
    rig.redis.start()
    assert_whole(rig, unannounced, 3)

    rig.worker.stop()
    flushed = submit(rig, 3)
    redis.Redis.from_url(rig.redis.url).flushall()
    rig.worker.start()
    assert_whole(rig, flushed, 3)


def test_postgresql_restarted(start):
    rig = start("scaled")
    job_id = under_way(rig)
    rig.postgres.signal_all(signal.SIGQUIT)  # No clean shutdown, so it has to recover.
    rig.postgres.popen.wait()
    try:
        assert "try again" in rig.api.call("GET", f"/v1/jobs/{job_id}", 503)["detail"]
    finally:
        rig.postgres.start()
    assert_whole(rig, job_id)


def test_readiness_has_a_deadline_when_a_server_freezes(start):
    rig = start("scaled")
    assert all(rig.api.call("GET", "/readyz")["checks"].values())
    for name, server in {"database": rig.postgres, "broker": rig.redis}.items():
        server.signal_all(signal.SIGSTOP)
        try:
            for _ in range(2):
                assert not rig.api.call("GET", "/readyz", 503, timeout=20)["checks"][name]
        finally:
            server.signal_all(signal.SIGCONT)
        wait_for(lambda: rig.api.get("/readyz").is_success)


def test_celery_works_where_processes_are_spawned(start, tmp_path):
    rig = start("scaled", **on_start(tmp_path, LIKE_MACOS))
    assert_whole(rig, submit(rig, 3), 3)


def test_duplicate_messages(start):
    rig = start("scaled", UNHISS_LEASE_SECONDS="60")
    rig.service.add_worker()
    job_id, dispatcher = submit(rig), Dispatcher(rig.redis.url)
    for _ in range(200):
        dispatcher.wake("cpu")
    assert {item["attempts"] for item in assert_whole(rig, job_id)} == {1}


@both
def test_a_file_that_kills_or_hangs_its_worker_fails_alone(start, kind, tmp_path):
    rig = start(kind, **on_start(tmp_path, POISON), UNHISS_STALL_SECONDS="5", UNHISS_MAX_ATTEMPTS="2")
    files = {f"{number:02}.wav": wav_bytes(signals.hiss(4_000)) for number in range(12)}
    files |= {"02.wav": wav_bytes(signals.hiss(10_000)), "09.wav": wav_bytes(signals.hiss(10_001))}
    job = rig.api.finish(rig.api.enhance(rig.api.upload(zip_of(files), "all.zip"), model="wiener"))
    assert (job["status"], job["counts"]["succeeded"]) == ("partial", 10)
    errors = [item["error"] for item in rig.api.items(job["id"], status="failed")]
    assert errors == [f"{name}.wav: its worker crashed, hung or ran out of memory 2 times" for name in ("02", "09")]


@both
def test_a_full_disk(start, kind, tmp_path):
    with small_disk(tmp_path / "data", 40) as disk:
        rig = start(kind)
        archive = rig.api.upload(zip_of({f"{number}.wav": RECORDING for number in range(12)}), "all.zip")
        corpus = rig.api.corpus("recordings", archive)
        wait_for(lambda: rig.api.call("GET", f"/v1/corpora/{corpus}")["file_count"])
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 3_000_000))
        assert "disk is full" in rig.api.call("POST", "/v1/files?name=a", 507, content=bytes(4_000_000))["detail"]

        job_id = rig.api.submit(type="enhance", corpus=corpus, model="wiener")
        wait_for(
            lambda: "disk is full" in rig.service.logs() + str(rig.api.job(job_id)["error"]), what="the disk to fill"
        )
        (disk / "filler").unlink()
        if rig.api.finish(job_id)["status"] != "succeeded":
            assert all("the disk is full" in item["error"] for item in rig.api.items(job_id, status="failed"))
            rig.api.call("POST", f"/v1/jobs/{job_id}/retry", 202)
        assert rig.api.finish(job_id)["counts"]["succeeded"] == 12
        assert {len(output) for output in rig.api.archive(job_id).values()} == {len(RECORDING)}


def test_on_a_disk_with_no_byte_left_deleting_works_and_then_work_goes_on(start, tmp_path):
    def fill():
        with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))

    with small_disk(tmp_path / "data", 80) as disk:
        rig = start("embedded", **on_start(tmp_path, TAKES_FREED_ROOM))
        api = rig.api
        large, small = api.upload(bytes(30_000_000), "large"), [api.upload(b"x", "small") for _ in range(3)]
        waiting = api.enhance(small[0], pool="gpu")
        rig.service.server.stop()
        rig.service.database.engine.dispose()  # The last connection takes SQLite's log, and its spare room, with it.
        fill()
        rig.service.server.start()
        assert api.get("/healthz").is_success and "no sign-in link" in rig.service.logs()
        for method, path, status in [
            ("POST", f"/v1/jobs/{waiting}/cancel", 200),
            ("DELETE", f"/v1/jobs/{waiting}", 204),
            *(("DELETE", f"/v1/files/{file}", 204) for file in small),
        ]:
            fill()
            assert "disk is full" in api.call("POST", "/v1/files?name=a", 507, content=RECORDING)["detail"]
            api.call(method, path, status)
        fill()
        api.call("DELETE", f"/v1/files/{large}", 204)
        assert_whole(rig, submit(rig, 3), 3)


def test_a_job_that_fills_the_disk_itself_ends_and_can_be_deleted(start, tmp_path):
    with small_disk(tmp_path / "data", 16):
        rig = start("embedded")
        file = rig.api.upload(wav_bytes(signals.hiss(30_000)), "a.wav")
        job = rig.api.finish(rig.api.enhance(*[file] * 400, model="wiener"), 120)
        assert job["status"] == "partial" and "the disk is full" in job["error"]
        rig.api.call("DELETE", f"/v1/jobs/{job['id']}", 204)
        assert_whole(rig, submit(rig, 3), 3)


@both
def test_training_whose_worker_dies_resumes_from_its_checkpoint(start, kind):
    rig = start(kind)
    api = rig.api
    corpora = {
        name: api.corpus(name, *map(api.upload, sorted((EXAMPLES / name).iterdir()))) for name in ("speech", "noise")
    }
    request = {"type": "train", "method": "pl-nmf-dnn", "settings": QUICK["pl-nmf-dnn"] | {"steps": 300}} | corpora
    whole = api.finish(api.submit(**request))

    job_id = api.submit(**request)
    wait_for(lambda: api.job(job_id)["progress"] > 0.3)
    os.kill(*column(rig, Lease.pid), signal.SIGKILL)
    wait_for(lambda: api.items(job_id)[0]["attempts"] == 2)
    stages = set()
    resumed = wait_for(lambda: (job := api.job(job_id), stages.add(job["detail"]["stage"]))[0]["model"] and job)
    assert "learning the bases" not in stages
    assert resumed["detail"]["curve"][0]["step"] == 1
    weights = [
        safetensors.numpy.load(api.get(f"/v1/models/{job['model']}/content").content) for job in (whole, resumed)
    ]
    np.testing.assert_equal(*weights)
    wait_for(lambda: rig.service.blobs() == {*column(rig, File.id), whole["model"], resumed["model"]})
