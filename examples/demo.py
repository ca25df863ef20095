"""The main job over HTTP: start a service, upload corpora, train, enhance, and download audio and scores.

Usage: python demo.py OUTPUT_FOLDER
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

EXAMPLES = Path(__file__).parent
UNHISS = [sys.executable, "-m", "unhiss_cli"]


@contextmanager
def throwaway_service() -> Iterator[httpx.Client]:
    with tempfile.TemporaryDirectory() as data, Path(data, "log").open("w") as log:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("UNHISS_")}
        environment["UNHISS_DATA_DIR"] = data
        key = subprocess.check_output([*UNHISS, "keys", "create", "demo"], env=environment, text=True).strip()
        command = [*UNHISS, "serve", "--port", "0"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True) as server:
            try:
                url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
                headers = {"Authorization": f"Bearer {key}"}
                with httpx.Client(base_url=f"{url}/v1", headers=headers, timeout=60, trust_env=False) as api:
                    yield api
            finally:
                server.terminate()


def main(api: httpx.Client, output: Path) -> None:
    def post(path: str, **request: Any) -> str:
        return api.post(path, **request).raise_for_status().json()["id"]

    def upload(path: Path) -> str:
        return post("/files", params={"name": path.name}, content=path.read_bytes())

    def corpus(kind: str) -> str:
        files = [upload(path) for path in sorted((EXAMPLES / kind).iterdir())]
        return post("/corpora", json={"name": kind, "kind": kind, "files": files})

    def run(**request: Any) -> dict[str, Any]:
        job_id = post("/jobs", json=request)
        while (job := api.get(f"/jobs/{job_id}").json())["status"] in ("queued", "running"):
            time.sleep(0.2)
        if job["status"] != "succeeded":
            sys.exit(job["error"])
        return job

    print("Training gmm-nmf on the example speech and noise...")
    model = run(type="train", method="gmm-nmf", speech=corpus("speech"), noise=corpus("noise"))["model"]
    print("Cleaning the noisy example...")
    inputs = [{"file": upload(EXAMPLES / "noisy.flac"), "reference": upload(EXAMPLES / "clean.flac")}]
    job = run(type="enhance", model=model, inputs=inputs)

    (item,) = api.get(f"/jobs/{job['id']}/items").json()["items"]
    print(f"\n{'':10}{'input':>8}{'output':>8}")
    for name in ("pesq_raw", "pesq_wb", "stoi", "estoi", "sdr", "sir", "si_sdr", "noise_db"):
        scores = (item["metrics"][side][name] for side in ("input", "output"))
        print(f"{name:10}" + "".join(f"{'-':>8}" if score is None else f"{score:8.2f}" for score in scores))
    output.mkdir(parents=True, exist_ok=True)
    (output / "demo.flac").write_bytes(api.get(f"/files/{item['output']}/content").raise_for_status().content)
    print(f"\nThe cleaned audio is in {output / 'demo.flac'}")


if __name__ == "__main__":
    with throwaway_service() as client:
        main(client, Path(sys.argv[1]))
