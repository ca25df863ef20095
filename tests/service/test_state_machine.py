"""Submit, cancel, retry, delete, back up and kill workers, several at once, in an order drawn from a seed."""

import os
import random
import re
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial

import pytest
from sqlalchemy import select

from tests.support import signals
from tests.support.processes import UNHISS, Redis, clean_environment, descendants
from tests.support.service import ENDED, Caller, Service, zip_of
from unhiss_store.tables import File, Lease

pytestmark = pytest.mark.slow

ROUNDS, AT_ONCE = 70, 5
REQUIRED = ("submit", "cancel", "retry", "delete", "backup", "kill")
RECORDING = signals.wav_bytes(signals.hiss(8_000), 8_000)
SETTINGS = {"UNHISS_MAX_ATTEMPTS": "1000", "UNHISS_LEASE_SECONDS": "10"}  # No file is to blame for a kill here.


@dataclass
class KnownJob:
    names: list[str]
    corpus: str | None


class Machine:
    """The model is what the API has acknowledged: the jobs and corpora that exist, and each job's files."""

    def __init__(self, service, seed):
        self.service, self.api, self.random = service, service.new_owner(), random.Random(seed)
        self.names = [f"{number}.wav" for number in range(8)]
        self.files = [self.api.upload(RECORDING, name) for name in self.names]
        self.archive = self.api.upload(zip_of(dict.fromkeys(self.names, RECORDING)), "all.zip")
        self.jobs, self.corpora, self.deleted = {}, [], set()
        self.backup, self.backup_is_due, self.done = None, False, Counter()

    def draw(self):
        """Mostly on the newest things, so that the actions of a round meet."""
        weights = {self.submit: 3, self.add_corpus: 1, self.kill: 0.4, self.back_up: 0.5}
        job = self.random.choice([each for each in self.jobs if each not in self.deleted][-2:] or [None])
        corpus = self.random.choice(self.corpora[-2:] or [None])
        if job:
            weights |= {self.cancel: 3, self.retry: 4, self.delete: 2, self.look: 2}
        if corpus:
            weights |= {self.delete_corpus: 2}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        return partial(action, job=job, corpus=corpus, size=self.random.randrange(1, 12))

    def call(self, action, method, path, success, **options):
        response = self.api.request(method, path, **options)
        assert response.status_code in (success, 404, 409), f"{method} {path}: {response.text}"
        self.done[action] += response.status_code == success
        return response if response.status_code == success else None

    def submit(self, corpus, size, **_):
        if size == 9 or not corpus:
            source, known = {"inputs": [{"file": self.archive}]}, KnownJob(self.names, None)
        elif size > 9:
            source, known = {"corpus": corpus}, KnownJob(self.names, corpus)
        else:
            source, known = (
                {"inputs": [{"file": each} for each in self.files[:size]]},
                KnownJob(self.names[:size], None),
            )
        if reply := self.call("submit", "POST", "/v1/jobs", 202, json={"type": "enhance", "model": "wiener"} | source):
            self.jobs[reply.json()["id"]] = known

    def add_corpus(self, **_):
        self.corpora.append(self.api.corpus("recordings", self.archive))

    def delete_corpus(self, corpus, **_):
        if self.call("delete a corpus", "DELETE", f"/v1/corpora/{corpus}", 204):
            self.deleted.add(corpus)

    def cancel(self, job, **_):
        self.call("cancel", "POST", f"/v1/jobs/{job}/cancel", 200)

    def retry(self, job, **_):
        self.call("retry", "POST", f"/v1/jobs/{job}/retry", 202)

    def delete(self, job, **_):
        if self.call("delete", "DELETE", f"/v1/jobs/{job}", 204):
            assert job not in self.deleted
            self.deleted.add(job)

    def look(self, job, **_):
        if reply := self.call("look", "GET", f"/v1/jobs/{job}", 200):
            counts = reply.json()["counts"]
            assert min(counts.values()) >= 0 and counts["total"] in (0, 1, len(self.jobs[job].names))

    def kill(self, **_):
        """A process that is at work."""
        with self.service.database.read() as session:
            busy = set(session.scalars(select(Lease.pid)))
        ours = [pid for each in (self.service.server, *self.service.workers) for pid in descendants(each.popen.pid)]
        with suppress(ProcessLookupError):
            for pid in [pid for pid in ours if pid in busy][:1]:
                os.kill(pid, signal.SIGKILL)
                self.done["kill"] += 1

    def back_up(self, **_):
        """It starts after this round, and runs on beside the next."""
        self.backup_is_due = True

    def run(self):
        with ThreadPoolExecutor(AT_ONCE) as pool:
            for number in range(10 * ROUNDS):  # On a fast machine, a kill may be slow to find a victim.
                if number >= ROUNDS and all(map(self.done.get, REQUIRED)):
                    break
                self.backup_is_due = False
                list(pool.map(lambda action: action(), [self.draw() for _ in range(AT_ONCE)]))
                if self.backup_is_due and (not self.backup or self.backup.poll() is not None):
                    self.finish_backup()
                    command = [*UNHISS, "backup", self.service.folder / "backup"]
                    self.backup = subprocess.Popen(command, env=self.service.environment)
                    self.done["backup"] += 1
        self.finish_backup()

    def finish_backup(self):
        assert not self.backup or self.backup.wait() == 0


def assert_all_end_whole(service, api, known, deleted):
    """Each job ends, and after one retry has one output for each of its files, unless its corpus has gone."""
    listed = [job["id"] for job in api.everything("/v1/jobs")]
    for job_id in listed:
        if api.finish(job_id)["status"] != "succeeded":
            assert api.post(f"/v1/jobs/{job_id}/retry").status_code == 202 or known[job_id].corpus in deleted
    for job_id in listed:
        job, items = api.finish(job_id), api.items(job_id)
        statuses = Counter(item["status"] for item in items)
        assert {name: count for name, count in job["counts"].items() if count} == +Counter(statuses, total=len(items))
        if job["status"] != "succeeded":
            assert known[job_id].corpus in deleted, job["error"]
            continue
        outputs = api.archive(job_id)
        assert sorted(item["name"] for item in items) == sorted(outputs) == known[job_id].names
        assert {len(output) for output in outputs.values()} == {len(RECORDING)}
        with service.database.read() as session:
            owned = set(session.scalars(select(File.id).where(File.parent_id == job_id)))
        assert owned - {item["input"] for item in items} == {item["output"] for item in items}
    assert all(corpus["status"] in ENDED for corpus in api.everything("/v1/corpora"))
    with service.database.read() as session:
        assert set(session.scalars(select(File.id))) <= service.blobs()
    assert not re.search(r"unexpected error|the database or the|Traceback.*unhiss_", service.logs())
    return set(listed)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_nothing_fails_sticks_or_is_lost_or_doubled(database, tmp_path, request):
    with ExitStack() as stack:
        variables = dict(SETTINGS)
        if database == "postgresql":
            stack.callback((redis := Redis(tmp_path)).kill)
            url = request.getfixturevalue("postgres").new_database()
            variables |= {"UNHISS_BROKER_URL": redis.url, "UNHISS_DATABASE_URL": url}
        service = stack.enter_context(Service(tmp_path, workers=2 if database == "sqlite" else 0, **variables))
        if database == "postgresql":
            service.add_worker(slots=2)
        machine = Machine(service, int(os.environ.get("SEED", 0)))
        machine.api.call("DELETE", f"/v1/jobs/{machine.api.finish(machine.api.enhance(machine.archive))['id']}", 204)
        machine.run()
        print(machine.done)
        assert all(machine.done[action] for action in REQUIRED)
        left = assert_all_end_whole(service, machine.api, machine.jobs, machine.deleted)
        assert left == machine.jobs.keys() - machine.deleted

    (folder := tmp_path / "restored").mkdir()
    restore = [*UNHISS, "restore", tmp_path / "backup"]
    subprocess.run(restore, env=clean_environment(UNHISS_DATA_DIR=str(folder / "data")), check=True)
    with Service(folder, workers=2) as restored:
        assert_all_end_whole(restored, Caller(restored.url, machine.api.key), machine.jobs, machine.deleted)
