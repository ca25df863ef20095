"""Batches at scale. Usage: python -m benchmarks.batches DATA_FOLDER PART [SIZE] [MODEL]

again    a second run over SIZE finished files (100,000)
bucket   SIZE calls of 30 s from one MinIO prefix to another, through two Celery workers of which one is killed (10,000)
turns    another owner's clip, while the only worker cleans a file of SIZE minutes (100)
pieces   a WAV of SIZE minutes on one worker and on two (120)
"""

import io
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import obstore
import soundfile

from benchmarks.measuring import noisy_speech, report, run
from benchmarks.service import cpu_seconds
from tests.support.processes import UNHISS, Minio, Postgres, Redis, wait_for
from tests.support.service import ENDED, Caller, Service
from tests.support.signals import snr, wav_bytes
from unhiss import EnhanceOptions
from unhiss.base.process import limit_threads
from unhiss.batch.cleaning import Batch
from unhiss.batch.outputs import Layout
from unhiss.batch.places import opened
from unhiss.batch.planning import plan_folder
from unhiss.batch.sources import walk
from unhiss_cli.client import Client

CALL_RATE, CALL_SECONDS, LONG_RATE = 8_000, 30, 48_000
WARM_UP_FILES, LOCAL_FILES = 40, 2_000


def calls(data: Path, seconds: float) -> list[bytes]:
    return [wav_bytes(each, CALL_RATE, "ULAW") for each in noisy_speech(data, 10 * seconds, CALL_RATE).reshape(10, -1)]


def fill(folder: Path, contents: list[bytes], count: int) -> list[str]:
    names = [f"{number // 1000:03}/{number:06}.wav" for number in range(count)]
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents[number % len(contents)])
    return names


def again(data: Path, folder: Path, model: str, count: int = 100_000) -> None:
    """One file is cleaned. Its result and report are delivered for all the others, which saves hours."""
    fill(folder / "in", calls(data, 0.3)[:1], count)
    batch = Batch(model, EnhanceOptions(), False, "cpu")
    first, *rest = plan_folder(list(walk(folder / "in")), Layout(str(folder / "out")))
    outcome = batch.run_one(first)
    result = Path(outcome.outputs["output"]).read_bytes()
    for task in rest:
        with opened(task.source) as source, batch.courier.delivering(source, task.outputs) as delivery:
            delivery.stage(task.outputs[0]).write_bytes(result)
            delivery.complete(outcome.report)
    cost = run(*UNHISS, "enhance", folder / "in", "-o", folder / "out", "--model", model)
    assert f"{count} unchanged" in cost.remarks
    measured = f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, {cost.peak_megabytes:.0f} MB"
    report(f"A second run over {count:,} finished files", measured)


@contextmanager
def scaled(folder: Path, **variables: str) -> Iterator[Service]:
    with ExitStack() as stack:
        stack.callback((postgres := Postgres(folder)).remove)
        stack.callback((redis := Redis(folder)).kill)
        yield stack.enter_context(
            Service(folder, UNHISS_DATABASE_URL=postgres.url, UNHISS_BROKER_URL=redis.url, **variables)
        )


def warm_up(service: Service, api: Caller, clip: bytes, model: str, workers: int) -> None:
    while len(service.workers) < workers:
        service.add_worker()
    wait_for(lambda: len(api.everything("/v1/workers")) == workers)
    job_id = api.enhance(*[api.upload(clip, "clip.wav")] * WARM_UP_FILES * workers, model=model)
    finish(api, job_id)
    api.call("DELETE", f"/v1/jobs/{job_id}?uploads=true", 204)


def finish(api: Caller, job_id: str, until: float = 2) -> dict:
    while (job := api.job(job_id))["status"] not in ENDED and (job["listing"] or job["progress"] < until):
        time.sleep(0.25 if job["counts"]["total"] < 1000 else 1)  # Asking takes the workers' processor.
    assert not job["error"], job["error"]
    return job


def bucket(data: Path, folder: Path, model: str, count: int = 10_000) -> None:
    names = fill(folder / "in", calls(data, CALL_SECONDS), count)
    sample = len(fill(folder / "sample", calls(data, CALL_SECONDS), min(count, LOCAL_FILES)))
    local = run(*UNHISS, "enhance", folder / "sample", "-o", folder / "out", "--model", model, "--jobs", 2)
    local_speed, local_cpu = sample / local.seconds, local.cpu_seconds / sample
    with ExitStack() as stack:
        stack.callback((minio := Minio(folder)).kill)
        service, store = stack.enter_context(scaled(folder, **minio.variables)), minio.bucket()
        for name in names:
            obstore.put(store, f"calls/in/{name}", folder / "in" / name)
        api = service.new_owner()
        service.run("locations", "add", "calls", "s3://audio/calls", "--read", "owner-1", "--write", "owner-1")
        warm_up(service, api, calls(data, 3)[0], model, 2)
        places = {
            "source": {"location": "calls", "prefix": "in"},
            "destination": {"location": "calls", "prefix": "out"},
        }
        started, cpu = time.perf_counter(), cpu_seconds()
        job_id = api.submit(type="enhance", model=model, **places)
        early = finish(api, job_id, until=0.3)["counts"]["succeeded"]
        cpu_a_file = (cpu_seconds() - cpu) / max(1, early)
        service.workers[0].kill()
        service.workers[0].start()
        job, seconds = finish(api, job_id), time.perf_counter() - started
        written = [each["path"].removeprefix("calls/out/") for page in store.list("calls/out") for each in page]
        assert written == names and job["counts"]["succeeded"] == count
        assert len(store.list("unhiss").collect()) == 1  # The installation's marker.
    report(
        f"{count:,} calls from one prefix to another, on two workers of which one is killed and started again",
        f"{count / seconds / local_speed:.0%} of the command's {local_speed:.1f} files a second; "
        f"{1000 * cpu_a_file:.0f} ms of CPU a file with all servers, against {1000 * local_cpu:.0f} ms",
    )


def long_recording(data: Path, folder: Path, service: Service, api: Caller, minutes: int) -> str:
    stretch = noisy_speech(data, 60, LONG_RATE)
    with soundfile.SoundFile(folder / "long.wav", "w", LONG_RATE, 1, "PCM_16") as file:
        for _ in range(minutes):
            file.write(stretch)
    with Client(service.url, api.key) as client:
        return client.upload(folder / "long.wav").id


def turns(data: Path, folder: Path, model: str, minutes: int = 100) -> None:
    with scaled(folder) as service:
        api, other, clip = service.new_owner(), service.new_owner(), calls(data, 3)[0]
        warm_up(service, api, clip, model, 1)
        job_id, waits = api.enhance(long_recording(data, folder, service, api, minutes), model=model), []
        while api.job(job_id)["status"] not in ENDED:
            started = time.perf_counter()
            assert other.post("/v1/enhance", params={"model": model}, content=clip).status_code == 200
            waits.append(time.perf_counter() - started)
            time.sleep(3)
    measured = f"{np.median(waits):.1f} s at the median of {len(waits)}, and {max(waits):.1f} s at worst"
    report(f"Another owner's 3 s clip, while the only worker cleans {minutes} minutes", measured)


def pieces(data: Path, folder: Path, model: str, minutes: int = 120) -> None:
    with scaled(folder) as service:
        api, seconds = service.new_owner(), []
        file_id = long_recording(data, folder, service, api, minutes)
        for workers in (1, 2):
            warm_up(service, api, calls(data, 3)[0], model, workers)
            started = time.perf_counter()
            job = finish(api, api.enhance(file_id, model=model))
            seconds.append(time.perf_counter() - started)
        joined = soundfile.read(io.BytesIO(api.content(api.items(job["id"])[0]["output"])), 20 * 60 * LONG_RATE)[0]
    options = ["--model", model, "--range", f"0:{min(minutes, 20) * 60}"]
    run(*UNHISS, "enhance", folder / "long.wav", "-o", folder / "whole.wav", *options)
    agreement = snr(soundfile.read(folder / "whole.wav")[0], joined)
    report(
        f"A WAV of {minutes} minutes on two workers",
        f"{seconds[1] / seconds[0]:.2f} of one's {seconds[0]:.0f} s; as the command's to {agreement:.0f} dB",
    )


def main(data: str, part: str, size: str = "", model: str = "general") -> None:
    limit_threads(1)
    parts = {each.__name__: each for each in (again, bucket, turns, pieces)}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # The command's records go with the rest.
        parts[part](Path(data), Path(os.path.realpath(folder)), model, *([int(size)] if size else []))


if __name__ == "__main__":
    main(*sys.argv[1:])
