import signal
import subprocess
from pathlib import Path

import pytest

import unhiss
from tests.command.test_command import SHORT, WIENER, make, run, tree
from tests.support import signals
from tests.support.models import model_of
from tests.support.processes import UNHISS, clean_environment, wait_for
from tests.support.service import zip_of
from tests.support.signals import EXAMPLES, ffmpeg
from unhiss_cli.client import ApiError, Client


@pytest.fixture
def api(embedded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return embedded.new_owner()


def test_a_folder_comes_back_as_it_does_locally(embedded, api):
    make({"in/a/1.WAV": SHORT, "in/b/1.WAV": SHORT, "in/plain": SHORT, "in/notes.txt": b"text", "in/bad.wav": b"text"})
    ffmpeg("-i", "in/a/1.WAV", "in/old.wma")
    model_of("nmf").save("mine.safetensors")
    options = ["--model", "mine.safetensors", "--max-attenuation", 9, "--noise", EXAMPLES / "noise" / "fan.flac"]
    local = run("enhance", "in", "-o", "local", "--noise-output", "local-noise", *options, status=1)
    remote = run(
        "enhance", "in", "-o", "remote", "--noise-output", "remote-noise", *options, "--server", embedded.url,
        status=1, UNHISS_API_KEY=api.key,
    )  # fmt: skip
    assert tree("remote") == tree("remote-noise") == tree("local") == {"a/1.WAV", "b/1.WAV", "plain", "old.flac"}
    assert signals.snr(*(unhiss.read_audio(f"{folder}/plain")[0] for folder in ("local", "remote"))) > 60
    assert "error: bad.wav: not audio" in remote.stderr
    assert remote.stderr.splitlines()[-1] == local.stderr.splitlines()[-1]


def test_an_interrupted_run_sends_and_cleans_nothing_twice(embedded, api):
    make({f"in/{number}.wav": signals.wav_bytes(signals.hiss(80_000, seed=number)) for number in range(60)})
    arguments = ["enhance", "in", "-o", "out", *WIENER, "--server", embedded.url]
    for is_far_enough in (lambda: api.everything("/v1/files"), lambda: api.everything("/v1/jobs"), lambda: tree("out")):
        with subprocess.Popen([*UNHISS, *arguments], env=clean_environment(UNHISS_API_KEY=api.key)) as process:
            wait_for(is_far_enough)
            process.send_signal(signal.SIGINT)
    fetched = {path: path.stat().st_ino for path in Path("out").glob("*.wav")}
    run(*arguments, UNHISS_API_KEY=api.key)
    (job,) = api.everything("/v1/jobs")
    assert len(api.everything("/v1/files")) == len(tree("out")) == 60
    assert {item["attempts"] for item in api.items(job["id"])} == {1}
    assert all(path.stat().st_ino == inode for path, inode in fetched.items())

    make({"out/0.wav": b"somebody's edit"})
    assert "exists already" in run(*arguments, status=1, UNHISS_API_KEY=api.key).stderr


@pytest.mark.parametrize("options", [{}, pytest.param({"format": "flac"}, marks=pytest.mark.slow)])
def test_the_command_and_the_service_name_the_results_of_a_zip_alike(api, options):
    make({"short.wav": SHORT})
    ffmpeg("-i", "short.wav", "short.wma", "short.flac")
    wma, flac = Path("short.wma"), Path("short.flac")
    files = {"a.wma": wma, "a.flac": flac, "a.wav": SHORT, "A.wav": SHORT, "b.wma": wma, "b.txt": b"words"}
    make({"in.zip": zip_of(files | {"C:/x/c.wav": SHORT, "/D:/d.wav": SHORT, "e.wma": wma, "e.lab": b"words"})})
    run("enhance", "in.zip", "-o", "out", *WIENER, *(f"--{name}={value}" for name, value in options.items()))
    assert {"a.flac", "a.wma.flac", "b.flac", f"d.{options.get('format', 'wav')}"} < tree("out")
    upload = api.upload(Path("in.zip"))
    for source in ({"inputs": [{"file": upload}]}, {"corpus": api.corpus("recordings", upload)}):
        job = api.finish(api.submit(type="enhance", model="wiener", **source, **options))
        assert api.archive(job["id"]).keys() == tree("out")


def test_a_result_that_was_deleted_on_the_server_is_made_again(embedded, api):
    make({f"in/{name}.wav": SHORT for name in "abc"})
    arguments = ["enhance", "in", "-o", "out", "--noise-output", "noise", *WIENER, "--server", embedded.url]
    run(*arguments, UNHISS_API_KEY=api.key)
    first, second, _ = api.items(api.everything("/v1/jobs")[0]["id"])
    for file, path in ((first["output"], "out/a.wav"), (second["noise"], "noise/b.wav")):
        api.call("DELETE", f"/v1/files/{file}", 204)
        Path(path).unlink()
    run(*arguments, UNHISS_API_KEY=api.key)
    assert tree("out") == tree("noise") == tree("in")
    assert [job["counts"]["total"] for job in api.everything("/v1/jobs")] == [2, 3]


def test_the_command_loads_no_torch_and_names_a_wrong_key(embedded, api):
    arguments = ["enhance", EXAMPLES / "noisy.flac", "-o", "out.mp3", "--server", embedded.url]
    assert "unknown or revoked" in run(*arguments, status=1, UNHISS_API_KEY="wrong").stderr
    imports = run(*arguments, UNHISS_API_KEY=api.key, PYTHONPROFILEIMPORTTIME="1").stderr
    assert (" httpx\n" in imports, " torch\n" in imports) == (True, False)
    assert unhiss.read_audio("out.mp3")[0].shape == (len(signals.noisy()), 1)


def test_the_client_trains_and_raises_the_servers_words(embedded, api):
    with Client(embedded.url, api.key) as client:
        noise = client.create_corpus("fan", "noise", [client.upload(EXAMPLES / "noise" / "fan.flac")])
        job = client.wait(
            client.submit({"type": "train", "method": "gmm-nmf", "from": "general-nmf", "noise": noise.id}).id
        )
        assert next(client.models()).id == job.model
        with pytest.raises(ApiError, match="has ended already") as caught:
            client.cancel(job.id)
    assert caught.value.status == 409
