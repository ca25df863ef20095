"""Backup and restore, starting from what version 0.1.0 stored.

The archive has a data folder and its backup, and what the API said of them. One of its jobs was queued, and one was
stopped in the middle of training.
"""

import gzip
import hashlib
import json
import shutil
import signal
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.processes import UNHISS, clean_environment, on_start, state_of, wait_for
from tests.support.service import Caller, Service

STORED = Path(__file__).parent / "stored" / "version-0.1.0.tar.xz"
STOP_AT_A_BLOB = """
import os, re, signal, sys
seen = set()
def hook(event, arguments):
    if event == "open" and (name := re.search(r"/{folder}/blobs/v1/../(0*[1-9a-f]\\w+)$", str(arguments[0]))):
        if name[1] not in seen and (seen.add(name[1]) or len(seen) == {count}):
            os.kill(os.getpid(), signal.SIGSTOP)
sys.addaudithook(hook)
"""
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    """`old/data` is the installation, and `backup` its backup."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(STORED) as archive:
        archive.extractall("old", filter="data")
    Path("old/backup").rename("backup")
    Path("new").mkdir()
    return json.loads(Path("old/expected.json").read_text())


def run(place, *arguments, **variables):
    environment = clean_environment(UNHISS_DATA_DIR=f"{place}/data", **variables)
    done = subprocess.run([*UNHISS, *arguments], env=environment, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done


def succeeds(place, *arguments, **variables):
    done = run(place, *arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stderr


def refusal(place, *arguments, **variables):
    done = run(place, *arguments, **variables)
    assert done.returncode == 1, done.stderr
    return done.stderr


@contextmanager
def stopped(place, *arguments, at_blob, of):
    """The command, stopped as it opens that blob of the folder `of`."""
    hook = on_start(Path.cwd(), STOP_AT_A_BLOB.format(folder=of, count=at_blob))
    environment = clean_environment(UNHISS_DATA_DIR=f"{place}/data", **hook)
    with subprocess.Popen([*UNHISS, arguments[0], Path(arguments[1]).absolute()], env=environment) as process:
        try:
            wait_for(lambda: state_of(process.pid) in "TZ")
            assert process.poll() is None
            yield process
        finally:
            process.kill()


@contextmanager
def serving(place, expected, workers=0, **variables):
    with Service(Path(place).absolute(), workers=workers, **variables) as service:
        yield Caller(service.url, expected["key"])


def contents(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def includes(found, wanted):
    """Later versions may add fields."""
    if isinstance(wanted, dict):
        return all(includes(found[key], value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(includes, found, wanted, strict=True))
    return found == wanted


def assert_whole(api, expected):
    for path, reply in expected["replies"].items():
        assert includes(api.call("GET", path), reply), path
    assert {path: hashlib.sha256(api.get(path).content).hexdigest() for path in expected["digests"]} == expected[
        "digests"
    ]


def blob(folder, blob_id):
    return Path(folder, "blobs", "v1", blob_id[-2:], blob_id)


def an_output(expected):
    return expected["replies"][f"/v1/jobs/{expected['finished']}/items"]["items"][0]["output"]


def the_checkpoint():
    with gzip.open("backup/rows.jsonl.gz", "rt") as rows:
        return next(found for line in list(rows)[1:] if (found := json.loads(line)[1].get("checkpoint_id")))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("place", ["old", "new"], ids=["data folder", "backup"])
def test_what_the_first_version_stored_opens_whole(expected, place):
    if place == "new":
        succeeds("new", "restore", "backup")
    with serving(place, expected) as api:
        assert_whole(api, expected)


@slow
@pytest.mark.parametrize("place", ["old", "new"], ids=["data folder", "backup without its checkpoint"])
def test_the_first_versions_jobs_finish_and_its_model_cleans(expected, place):
    if place == "new":
        blob("backup", the_checkpoint()).unlink()
        succeeds("new", "restore", "backup")
    with serving(place, expected, workers=1) as api:
        cleaning = api.enhance(an_output(expected), model=expected["model"])
        assert [api.finish(job)["error"] for job in (*expected["unfinished"], cleaning)] == [None] * 3


@slow
def test_a_backup_restores_to_another_kind_of_database_and_back(expected, postgres):
    on_postgres = {"UNHISS_DATABASE_URL": postgres.new_database()}
    succeeds("new", "restore", "backup", **on_postgres)
    assert "not empty" in refusal("new", "restore", "backup", **on_postgres)
    with serving("new", expected, **on_postgres) as api:
        assert_whole(api, expected)
        added = api.enhance(an_output(expected))
    succeeds("new", "backup", "backup", **on_postgres)
    succeeds("third", "restore", "backup")
    with serving("third", expected) as api:
        assert_whole(api, expected)
        assert len(api.items(added)) == 1


def test_a_mistyped_data_folder_leaves_the_backup_alone():
    before = contents("backup")
    assert "holds no installation" in refusal("mistyped", "backup", "backup")
    assert (contents("backup"), Path("mistyped").exists()) == (before, False)


@slow
def test_no_other_wrong_run_changes_a_backup_or_the_service(expected):
    before, files = contents("backup"), contents("old/data/blobs")
    succeeds("new", "migrate")
    assert "backup of another installation" in refusal("new", "backup", "backup")
    assert "none of this database's files" in refusal("old", "backup", "backup", UNHISS_STORAGE_URL="mistyped")
    assert "stored files of a service" in refusal("old", "backup", "old/data")
    assert (contents("backup"), contents("old/data/blobs")) == (before, files)


@slow
def test_damage_on_one_side_is_mended_or_named_and_never_copied(expected):
    output, good = an_output(expected), contents("backup/blobs")
    flip_a_bit(blob("backup", output))
    succeeds("old", "backup", "backup")
    assert contents("backup/blobs") == good
    for blob_id in (output, expected["model"]):
        flip_a_bit(blob("old/data", blob_id))
    succeeds("old", "backup", "backup")
    assert contents("backup/blobs") == good
    assert output in refusal("old", "backup", "second")
    assert "holds no backup" in refusal("new", "restore", "second")


@slow
def test_a_backup_that_is_killed_leaves_the_earlier_one_and_keeps_others_out(expected):
    with serving("old", expected) as api:
        api.call("DELETE", f"/v1/jobs/{expected['finished']}", 204)
        for _ in range(2):
            api.upload(b"later", "later.wav")
    with stopped("old", "backup", "backup", at_blob=3, of="data"):
        assert "another backup is being written" in refusal("old", "backup", "backup")
    succeeds("new", "restore", "backup")
    with serving("new", expected) as api:
        assert_whole(api, expected)
    succeeds("old", "backup", "backup")
    assert {path.name for path in Path("backup").iterdir()} == {"blobs", "rows.jsonl.gz"}
    assert not blob("backup", an_output(expected)).exists()


@slow
def test_a_backup_taken_while_training_ends_and_a_job_is_deleted_restores_a_service_that_works(expected):
    shutil.rmtree("backup")
    training = expected["unfinished"][0]
    with stopped("old", "backup", "backup", at_blob=1, of="data") as process:
        with serving("old", expected, workers=1) as api:
            assert api.finish(training)["status"] == "succeeded"  # Its checkpoint goes.
            api.call("DELETE", f"/v1/jobs/{expected['finished']}", 204)
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 0
    succeeds("new", "restore", "backup")
    with serving("new", expected, workers=1) as api:
        assert api.finish(training)["status"] == "succeeded"
        api.call("GET", f"/v1/jobs/{expected['finished']}", 404)


@slow
def test_work_that_was_under_way_is_taken_up_at_once(expected):
    with serving("old", expected, workers=1, UNHISS_LEASE_SECONDS="9999") as api:
        request = api.job(expected["unfinished"][0])["request"]
        training = api.submit(**request | {"settings": request["settings"] | {"steps": 10**7}})
        api.call("POST", f"/v1/jobs/{expected['unfinished'][0]}/cancel")
        wait_for(lambda: api.job(training)["counts"]["running"])
        succeeds("old", "backup", "backup")
    succeeds("new", "restore", "backup")
    with serving("new", expected, workers=1) as api:
        wait_for(lambda: api.items(training)[0]["attempts"] == 2, 30)


@pytest.mark.parametrize(
    ("victim", "damage"),
    [
        ("output", flip_a_bit),
        pytest.param("output", Path.unlink, marks=slow),
        pytest.param("model", flip_a_bit, marks=slow),
        pytest.param("checkpoint", flip_a_bit, marks=slow),
        pytest.param("rows", flip_a_bit, marks=slow),
        pytest.param("rows", lambda path: path.write_bytes(path.read_bytes()[:-9]), marks=slow),
    ],
)
def test_a_damaged_backup_is_refused_and_restores_once_it_is_mended(expected, victim, damage):
    ids = {"output": an_output(expected), "model": expected["model"], "checkpoint": the_checkpoint()}
    if victim in ("model", "checkpoint"):
        succeeds("old", "backup", "backup")  # The first version recorded no digest of them.
    path = blob("backup", ids[victim]) if victim in ids else Path("backup/rows.jsonl.gz")
    good = path.read_bytes()
    damage(path)
    assert "damaged" in refusal("new", "restore", "backup")
    path.write_bytes(good)
    succeeds("new", "restore", "backup")
    assert contents("new/data/blobs").keys() == {name.replace("old", "new", 1) for name in contents("old/data/blobs")}


@slow
def test_the_rest_of_a_damaged_backup_can_be_had(expected):
    noise = next(each for each in expected["replies"]["/v1/files"]["items"] if each["name"] == "hiss.wav")["id"]
    for blob_id in (noise, an_output(expected)):
        blob("backup", blob_id).unlink()
    said = succeeds("new", "restore", "backup", "--skip-damaged")
    assert "hiss.wav" in said and "less 2 files" in said
    with serving("new", expected) as api:
        item = api.items(expected["finished"])[0]
        assert (item["output"], len(api.archive(expected["finished"]))) == (None, 1)
        assert {each["kind"]: each["file_count"] for each in api.everything("/v1/corpora")} == {"speech": 2, "noise": 0}


@slow
@pytest.mark.parametrize("at_blob", [1, 9])
def test_after_an_interrupted_restore_nothing_starts_until_it_has_run_again(expected, at_blob):
    with stopped("new", "restore", "backup", at_blob=at_blob, of="backup"):
        pass
    assert "restore did not finish" in refusal("new", "migrate")
    succeeds("new", "restore", "backup")
    with serving("new", expected) as api:
        assert_whole(api, expected)
