import csv
import io

import pytest
import soundfile

import unhiss
from tests.support import signals
from tests.support.models import QUICK
from tests.support.service import zip_of
from tests.support.signals import EXAMPLES

NOISY, CLEAN = EXAMPLES / "noisy.flac", EXAMPLES / "clean.flac"


def test_upload_train_enhance_and_download(api, tmp_path):
    voices = {f"voices/{path.name}": path for path in (EXAMPLES / "speech").iterdir()}
    speech = api.corpus("speech", api.upload(zip_of(voices | {"README.txt": b"hello"}), "speech.zip"))
    noise = api.corpus("noise", api.upload(EXAMPLES / "noise" / "fan.flac"))
    request = {"method": "gmm-nmf", "speech": speech, "noise": noise, "sample_rate": 8000, "settings": QUICK["gmm-nmf"]}
    trained = api.finish(api.submit(type="train", **request))
    assert (trained["status"], trained["progress"]) == ("succeeded", 1)
    corpus = api.call("GET", f"/v1/corpora/{speech}")
    assert (corpus["file_count"], corpus["skipped"]) == (len(voices), ["README.txt"])

    inputs = [{"file": api.upload(NOISY), "reference": api.upload(CLEAN)}, {"file": api.upload(NOISY, "=2+2.flac")}]
    job = api.finish(api.submit(type="enhance", model=trained["model"], inputs=inputs))
    scored, unscored = api.items(job["id"])
    assert (job["status"], job["counts"]["succeeded"]) == ("succeeded", 2)
    assert scored["metrics"]["output"]["si_sdr"] > scored["metrics"]["input"]["si_sdr"] + 2
    assert unscored["metrics"]["output"]["missing"]["stoi"] == "there is no clean reference"
    assert unscored["metrics"]["output"]["noise_db"] < unscored["metrics"]["input"]["noise_db"] - 6

    # The library, given the downloaded model, makes the same file and the same scores.
    (tmp_path / "model").write_bytes(api.get(f"/v1/models/{trained['model']}/content").content)
    local = unhiss.enhance(NOISY, tmp_path / "out.flac", model=tmp_path / "model").output
    output = api.content(scored["output"])
    assert signals.snr(soundfile.read(local)[0], soundfile.read(io.BytesIO(output))[0]) > 60
    expected = unhiss.evaluate(CLEAN, local, NOISY).output.values()
    assert {name: scored["metrics"]["output"][name] for name in expected} == pytest.approx(expected, abs=0.02)

    assert api.archive(job["id"]) == {"noisy.flac": output, "=2+2.flac": api.content(unscored["output"])}
    first, second = csv.DictReader(io.StringIO(api.get(f"/v1/jobs/{job['id']}/metrics.csv").text))
    assert float(first["output_stoi"]) == scored["metrics"]["output"]["stoi"]
    assert (second["name"], second["output_stoi"]) == ("'=2+2.flac", "")
    mean = api.call("GET", f"/v1/jobs/{job['id']}/metrics")["output"]["stoi"]
    assert mean == {"mean": scored["metrics"]["output"]["stoi"], "scored": 1, "missing": 1}

    copy = api.call("POST", "/v1/models", 201, files={"file": ("mine.safetensors", (tmp_path / "model").read_bytes())})
    assert (copy["name"], copy["sample_rate"]) == ("mine", 8000)
    assert api.finish(api.enhance(inputs[0]["file"], model=copy["id"]))["status"] == "succeeded"


def test_one_call_returns_the_audio(api):
    name = 'Grüße "1" 録音.flac'
    response = api.post("/v1/enhance", params={"name": name, "format": "wav"}, content=NOISY.read_bytes())
    assert response.headers["content-type"] == "audio/wav"
    assert response.headers["content-disposition"].endswith("Gr%C3%BC%C3%9Fe%20%221%22%20%E9%8C%B2%E9%9F%B3.wav")
    assert signals.snr(signals.speech(), soundfile.read(io.BytesIO(response.content))[0]) > 7
    api.call("DELETE", response.headers["location"], 204)
    assert api.call("GET", "/v1/account")["stored_bytes"] == 0


def test_options_reach_the_worker(api):
    response = api.post("/v1/enhance", files={"file": NOISY.read_bytes()}, data={"max_attenuation": 0, "range": "1:2"})
    assert (soundfile.read(io.BytesIO(response.content))[0] == soundfile.read(NOISY)[0][16_000:32_000]).all()

    (item,) = api.items(api.finish(api.enhance(api.upload(NOISY), keep_noise=True))["id"])
    parts = [soundfile.read(io.BytesIO(api.content(item[key])))[0] for key in ("output", "noise")]
    assert signals.snr(signals.noisy(), sum(parts)) > 60

    call = api.upload(bytes(range(256)) * 40, "call.ul")
    (item,) = api.items(api.finish(api.enhance(call, raw={"encoding": "mulaw", "rate": 8000}))["id"])
    assert len(api.content(item["output"])) == 10_240


@pytest.mark.parametrize("as_corpus", [False, True])
def test_an_archive_is_one_job_with_its_paths_kept(api, as_corpus):
    short = signals.wav_bytes(signals.noisy(seconds=0.5))
    recordings = ["a/take 1.WAV", "b/take 1.WAV", "録音/é.wav", "no-extension"]
    strays = ["__MACOSX/a/._take 1.WAV", ".DS_Store", "notes.txt", "LICENSE"]
    files = dict.fromkeys([*recordings, "../../up.wav"], short) | dict.fromkeys(strays, b"text") | {"bad.wav": b"text"}
    upload = api.upload(zip_of(files), "calls.zip")
    job_id = api.submit(type="enhance", corpus=api.corpus("recordings", upload)) if as_corpus else api.enhance(upload)
    job = api.finish(job_id)
    assert (job["status"], job["counts"]["total"], job["counts"]["skipped"]) == ("partial", 6, 4)
    assert sorted(job["skipped"]) == sorted(strays)
    assert api.archive(job_id).keys() == {*recordings, "up.wav"}
    assert [item["name"] for item in api.items(job_id, status="failed")] == ["bad.wav"]
    assert len(api.items(job_id, limit=2)) == 6
