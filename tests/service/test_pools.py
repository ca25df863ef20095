"""Which worker gets what, and when."""

import io
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import unhiss
from tests.support import signals
from tests.support.models import QUICK
from tests.support.processes import Minio, Redis, on_start, wait_for
from tests.support.service import Caller, Service, zip_of
from tests.support.signals import EXAMPLES, wav_bytes

pytestmark = pytest.mark.slow
SHORT = wav_bytes(signals.noisy(seconds=1))
WITHOUT_TORCH = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)
"""
# Routing can then be tested with no GPU: the work itself falls back on the processor.
PASSING_GPU_CHECK = """
import sys
if "unhiss_worker.gpu_check" in sys.orig_argv:
    from unhiss.methods import devices as cleaning
    from unhiss.training import devices as training
    cleaning.gpu_problem = training.gpu_problem = lambda: None
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgres):
    """With its blobs in S3, and no disk shared between the API and a worker."""
    folder = tmp_path_factory.mktemp("pools")
    redis, minio = Redis(folder), Minio(folder)
    variables = {"UNHISS_BROKER_URL": redis.url, "UNHISS_DATABASE_URL": postgres.new_database()} | minio.variables
    with Service(folder, **variables) as running:
        running.add_worker(UNHISS_DATA_DIR=str(folder / "elsewhere"))
        yield running
    redis.kill()
    minio.kill()


def training(api, **settings):
    corpora = {kind: api.corpus(kind, *map(api.upload, (EXAMPLES / kind).iterdir())) for kind in ("speech", "noise")}
    return {"type": "train", "method": "masknet", "settings": QUICK["masknet"] | settings} | corpora


def test_blobs_live_in_s3(service, api):
    def objects():
        return {path.name for path in (service.folder / "minio").glob("audio/unhiss/v1/*/*")}

    job = api.finish(api.enhance(api.upload(zip_of({"a/b.wav": SHORT}), "a.zip")))
    (item,) = api.items(job["id"])
    output = api.archive(job["id"])["a/b.wav"]
    assert len(output) == len(SHORT)
    assert api.get(f"/v1/files/{item['output']}/content", headers={"Range": "bytes=-100"}).content == output[-100:]
    assert (item["output"] in objects(), service.blobs()) == (True, set())
    api.call("DELETE", f"/v1/jobs/{job['id']}", 204)
    assert item["output"] not in objects()


def who_did(service, api, request):
    job_id = api.finish(api.submit(**request))["id"]
    assert api.job(job_id)["status"] == "succeeded"
    return wait_for(lambda: [each for each in service.workers if job_id in each.log.read_text()])


def test_neural_training_goes_to_a_gpu_worker_only_while_one_is_alive(service, api, tmp_path):
    cpu, request = service.workers[0], training(api)
    gpu = service.add_worker("gpu", **on_start(tmp_path, PASSING_GPU_CHECK))
    wait_for(lambda: [worker["pool"] for worker in api.everything("/v1/workers")] == ["cpu", "gpu"])
    service.run("check-worker")
    assert who_did(service, api, request) == [gpu]
    for other in ({"pool": "cpu"}, {"method": "nmf", "settings": QUICK["nmf"]}):
        assert who_did(service, api, request | other) == [cpu]
    gpu.stop()
    assert who_did(service, api, request) == [cpu]


def test_a_gpu_worker_with_no_gpu_is_unhealthy_and_does_only_what_names_its_pool(service, api):
    # Each is unlike the others, so a result that went to the wrong file, or was not cleaned, would show.
    inputs = {f"{n}.wav": signals.noisy(seconds=2)[800 * n :][:16_000] * (1 - n / 20) for n in range(12)}
    uploads = [api.upload(wav_bytes(samples, subtype="FLOAT"), name) for name, samples in inputs.items()]
    waiting = api.enhance(*uploads, pool="gpu")
    assert api.job(waiting)["waiting_for"] == "a gpu worker; none is running"

    gpu = service.add_worker("gpu", CUDA_VISIBLE_DEVICES="")
    try:
        assert api.finish(waiting)["status"] == "succeeded"
        for name, output in api.archive(waiting).items():
            cleaned = soundfile.read(io.BytesIO(output))[0]
            assert signals.snr(unhiss.enhance_array(inputs.pop(name), 16_000, device="cpu"), cleaned) > 80
        assert not inputs
        assert "cannot clean on a GPU" in api.everything("/v1/workers")[-1]["problem"]
        assert 'unhiss_workers{pool="gpu"} 0' in api.get("/metrics").text
        with pytest.raises(AssertionError, match="cannot clean on a GPU"):
            service.run("check-worker")
        assert who_did(service, api, training(api)) == service.workers[:1]
    finally:
        gpu.stop()


def test_a_job_that_needs_torch_waits_for_a_worker_that_has_it(tmp_path):
    with Service(tmp_path, workers=1, **on_start(tmp_path, WITHOUT_TORCH)) as base, base.new_owner() as api:
        request = training(api)
        recipe = {"speech": {"corpus": request["speech"]}, "noises": {"fan": request["noise"]}}
        waiting = [
            api.submit(**request),
            api.submit(type="experiment", systems=[{"name": "a", "method": "dnn"}], **recipe),
        ]
        assert api.finish(api.submit(**request | {"method": "nmf", "settings": QUICK["nmf"]}))["error"] is None
        assert api.finish(api.enhance(api.upload(SHORT, "a.wav")))["error"] is None
        assert all("unhiss[train]" in api.job(job_id)["waiting_for"] for job_id in waiting)
        api.call("POST", f"/v1/jobs/{waiting[1]}/cancel")
        base.server.stop()
    with Service(tmp_path, workers=1) as full, Caller(full.url, api.key) as api:
        assert api.finish(waiting[0])["status"] == "succeeded"


def test_a_small_job_passes_a_huge_one_and_training_and_both_can_be_canceled(api):
    trainings = [api.submit(**training(api, steps=10**7)) for _ in range(2)]
    huge = api.submit(type="enhance", inputs=[{"file": api.upload(SHORT, "a.wav")}] * 10_000)
    wait_for(lambda: api.job(huge)["counts"]["succeeded"] and (api.job(trainings[0])["detail"] or {}).get("curve"))
    assert api.finish(api.enhance(api.upload(SHORT, "small.wav")))["status"] == "succeeded"
    assert api.job(huge)["progress"] < 0.2
    assert api.job(trainings[1])["waiting_for"] == "a cpu worker to be free"

    for job_id in (trainings[1], trainings[0], huge):
        canceled = api.call("POST", f"/v1/jobs/{job_id}/cancel")
    # Both of the worker's processes are needed for this, so both must have stopped.
    after = [api.submit(**training(api)), api.enhance(api.upload(SHORT, "b.wav"))]
    assert [api.finish(job_id)["status"] for job_id in after] == ["succeeded"] * 2
    assert api.job(huge)["counts"] == canceled["counts"]
    assert len(api.archive(huge)) == canceled["counts"]["succeeded"]


def test_an_experiment_is_a_job(api):
    request = training(api)
    systems = [{"name": "tracker", "model": "wiener"}, {"name": "learnt", "method": "nmf", "settings": QUICK["nmf"]}]
    recipe = {
        "speech": {"corpus": request["speech"]},
        "noises": {"fan": request["noise"]},
        "systems": systems,
        "snrs": [5],
    }
    job = api.finish(api.submit(type="experiment", **recipe))
    assert [row[0] for row in job["result"]["tables"]["stoi"]] == ["stoi", "unprocessed", "tracker", "learnt"]
    assert api.archive(job["id"]).keys() == {"scores.csv", "scores.png", "spectrograms-1.png", "table.md", "table.tex"}
    api.call(
        "POST", "/v1/jobs", 404, json={"type": "experiment"} | recipe | {"noises": {"fan": str(EXAMPLES / "noise")}}
    )


def test_schemathesis_finds_no_server_error_and_no_mismatch(tmp_path, postgres):
    """Against the API alone: with no worker, nothing calls the webhook URLs that it makes up."""
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    variables = {"UNHISS_DATABASE_URL": postgres.new_database(), "UNHISS_WAIT_SECONDS": "0"}
    with Service(tmp_path, workers=0, **variables) as alone, alone.new_owner() as api:
        api.submit(**training(api))
        api.enhance(api.upload(SHORT, "a.wav"))
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{alone.url}/openapi.json",
            "--checks",
            checks,
        ]
        options = ["--max-examples", "15", "--seed", "0", "--header", f"Authorization: Bearer {api.key}"]
        done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
