"""What the service adds to the command. Usage: python -m benchmarks.service DATA_FOLDER [FILES]"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import unhiss
from benchmarks.measuring import noisy_speech, report, run
from tests.support.processes import UNHISS, Postgres, Redis, descendants, wait_for
from tests.support.service import Caller, Service, begin_upload, zip_of
from tests.support.signals import wav_bytes
from unhiss.base.process import limit_threads
from unhiss_store import jobs
from unhiss_store.items import add_items

CALL_SECONDS, RATE = 3, 8_000
JOB_SIZES, WORKER_FILES, REPEATS = (100, 100_000), 500, 41


def median_ms(action: Callable[[], object]) -> float:
    def once() -> float:
        time.sleep(0.013)  # So that calls do not fall into step with the runners' polling.
        started = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(REPEATS))


def cpu_seconds() -> float:
    """Of all servers, the database and the broker among them."""
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split() for pid in descendants(os.getpid())]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(service: Service) -> float:
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in descendants(service.server.popen.pid))
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def job_cost(api: Caller, **request: object) -> tuple[float, float]:
    """Files a second, and CPU milliseconds a file."""
    started, cpu = time.perf_counter(), cpu_seconds()
    job_id = api.submit(type="enhance", **request)
    while (job := api.job(job_id))["status"] in ("queued", "running"):
        time.sleep(0.25)
    assert job["status"] == "succeeded", job["error"]
    files = job["counts"]["total"]
    return files / (time.perf_counter() - started), 1000 * (cpu_seconds() - cpu) / files


def against_the_command(folder: Path, calls: list[bytes], files: int) -> None:
    names = {f"{number:05}.wav": calls[number % len(calls)] for number in range(files)}
    (folder / "in").mkdir()
    for name, content in names.items():
        (folder / "in" / name).write_bytes(content)
    local = files / run(*UNHISS, "enhance", folder / "in", "-o", folder / "out").seconds
    with Service(folder) as service, service.new_owner() as api:
        served, _ = job_cost(api, inputs=[{"file": api.upload(zip_of(names), "calls.zip")}])
        report(
            f"A zip of {files:,} calls as one job", f"{served / local:.0%} of the command's {local:.0f} files a second"
        )
        whole = median_ms(lambda: api.post("/v1/enhance", content=calls[0]).raise_for_status())
    bare = median_ms(lambda: unhiss.enhance(folder / "in" / "00000.wav", folder / "one.wav", overwrite=True))
    report("Added to one call by `POST /v1/enhance`", f"{whole - bare:.0f} ms, to the library's {bare:.0f} ms")


def beside_stalled_uploads(folder: Path) -> None:
    with Service(folder, workers=0) as service, ExitStack() as stack:
        api, other = service.new_owner(), service.new_owner()
        for key in [api.key, "unh_wrong"] * 200:
            stack.enter_context(begin_upload(api, 10**6, key))
        beside = median_ms(lambda: other.get("/v1/jobs").raise_for_status())
    report("Another owner's list of jobs, beside 400 stalled uploads", f"{beside:.0f} ms")


def scaled(folder: Path, call: bytes) -> None:
    postgres, redis = Postgres(folder), Redis(folder)
    try:
        with Service(folder, UNHISS_DATABASE_URL=postgres.url, UNHISS_BROKER_URL=redis.url) as service:
            api = service.new_owner()
            large_jobs(service, api, call)
            one, costs = {"file": api.upload(call, "a.wav")}, {}
            for count in (1, 2, 4):
                while len(service.workers) < count:
                    service.add_worker()
                wait_for(lambda count=count: len(api.everything("/v1/workers")) == count)
                job_cost(api, inputs=[one] * (WORKER_FILES // 3) * count)  # Processes load the model.
                costs[count] = job_cost(api, inputs=[one] * WORKER_FILES * min(count, 2))
        report(
            "Two Celery workers", f"{costs[2][0] / costs[1][0]:.2f} times the {costs[1][0]:.0f} files a second of one"
        )
        report(
            "Four Celery workers", f"{costs[4][1] / costs[1][1] - 1:+.0%} on one's {costs[1][1]:.1f} ms of CPU a file"
        )
    finally:
        redis.kill()
        postgres.remove()


def large_jobs(service: Service, api: Caller, call: bytes) -> None:
    """No worker is running, so the jobs stay as they are."""
    file_id, measured = api.upload(call, "a.wav"), []
    for size in JOB_SIZES:
        job_id = api.enhance(file_id)
        with service.database.write() as session:
            job = jobs.lock(session, job_id)
            add_items(session, job, [{"name": f"{number}.wav", "file_id": file_id} for number in range(size - 1)])
        last = wait_for(lambda job_id=job_id: api.call("GET", f"/v1/jobs/{job_id}/items")["items"])[0]["id"]
        paths = [f"/v1/jobs/{job_id}", "/v1/jobs?limit=1", f"/v1/jobs/{job_id}/items?cursor={int(last) + size - 100}"]
        paths += [f"/v1/jobs/{job_id}/items?status=failed"]
        times = [median_ms(lambda path=path: api.get(path).raise_for_status()) for path in paths]
        api.get(f"/v1/jobs/{job_id}/metrics.csv").raise_for_status()
        measured.append((np.array(times), resident_megabytes(service)))
        api.call("POST", f"/v1/jobs/{job_id}/cancel")
    (small, before), (large, after) = measured
    report("Status and list calls, 100,000 items against 100", f"at worst {(large / small).max():.2f} times as long")
    report("The API's memory after them, and the CSV", f"{after:.0f} MB against {before:.0f} MB")


def main(data: Path, files: int = 10_000) -> None:
    limit_threads(1)
    calls = [wav_bytes(each, RATE, "ULAW") for each in noisy_speech(data, 100 * CALL_SECONDS, RATE).reshape(100, -1)]
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        tempfile.TemporaryDirectory() as third,
    ):
        against_the_command(Path(first), calls, files)
        beside_stalled_uploads(Path(third))
        scaled(Path(second), calls[0])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
