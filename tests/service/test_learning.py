"""Jobs that learn from recordings or pairs, and experiments that include another program."""

import io
import zipfile

import pytest

from tests.support import signals
from tests.support.models import QUICK, model_of
from tests.support.service import zip_of
from tests.support.signals import EXAMPLES, wav_bytes
from tests.training.test_experiments import SMALL
from tests.training.test_recordings import recordings_in

pytestmark = pytest.mark.slow


@pytest.fixture
def service(embedded):
    return embedded


def test_a_job_learns_from_a_corpus_of_recordings(api, tmp_path):
    corpus = api.corpus("recordings", *map(api.upload, sorted(recordings_in(tmp_path / "in", 4).iterdir())))
    model_of("masknet").save(tmp_path / "start")
    start = api.post("/v1/models", params={"name": "start"}, content=(tmp_path / "start").read_bytes()).json()["id"]
    request = {"type": "train", "method": "masknet", "recordings": corpus, "settings": {"steps": 4, "crop_seconds": 1}}
    job = api.finish(api.submit(**request | {"from": start}))
    assert job["status"] == "succeeded", job["error"]
    model = api.call("GET", f"/v1/models/{job['model']}")
    assert model["validation"]["better"] is ("no better" not in model["validation"]["verdict"])
    assert any("s of pauses" in note for note in model["notes"])

    # With no model named, it starts from general, whose size the settings then cannot change.
    refusal = api.post("/v1/jobs", json=request | {"settings": {"channels": 8}})
    assert refusal.status_code == 422 and "channels cannot differ" in refusal.text


def test_a_job_learns_from_pairs_that_come_as_two_archives(api):
    sides = {"clean": ("speech", signals.speech()), "noisy": ("recordings", signals.noisy())}
    corpora = {
        side: api.corpus(kind, api.upload(zip_of({f"{side}_set/a.wav": wav_bytes(sound)}), f"{side}.zip"))
        for side, (kind, sound) in sides.items()
    }
    job = api.finish(api.submit(type="train", method="nmf", settings=QUICK["nmf"], **corpora))
    assert job["status"] == "succeeded", job["error"]


def test_an_experiment_hands_out_its_mixtures_and_scores_what_comes_back(api):
    speech = api.corpus("speech", *map(api.upload, sorted((EXAMPLES / "speech").iterdir())))
    noises = {"fan": api.corpus("noise", api.upload(EXAMPLES / "noise/fan.flac"))}
    recipe = SMALL | {"type": "experiment", "speech": SMALL["speech"] | {"corpus": speech}, "noises": noises}
    files = api.finish(api.submit(**recipe, mixtures=True))["result"]["files"]
    with zipfile.ZipFile(io.BytesIO(api.get(f"/v1/files/{files['mixtures.zip']}/content").content)) as archive:
        ideal = {name: archive.read(name) for name in archive.namelist() if name.startswith("clean/fan")}
    systems = [{"name": "ideal", "outputs": api.corpus("recordings", api.upload(zip_of(ideal), "ideal.zip"))}]
    tables = api.finish(api.submit(**recipe | {"systems": systems}))["result"]["tables"]
    assert tables["si_sdr"][-1][1].startswith("100.00")
