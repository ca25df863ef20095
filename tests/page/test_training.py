"""Corpora, training, models and comparisons."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.browsing import SHORT, add_files, field, follow, heading, look, press, shown_job
from tests.support import signals
from tests.support.models import model_of
from tests.support.processes import wait_for
from tests.support.signals import EXAMPLES, wav_bytes
from unhiss.methods.table import METHODS

pytestmark = pytest.mark.slow


def add_corpus(api, name, kind):
    body = {"name": name, "kind": kind, "files": [api.upload(SHORT, "a.wav")]}
    return api.call("POST", "/v1/corpora", 201, json=body)["id"]


@pytest.fixture
def training(page, api):
    """The Train view, with a corpus of each kind."""
    for kind in ("speech", "noise"):
        add_corpus(api, f"first {kind}", kind)
    follow(page, "Train")
    return page


@pytest.fixture
def model_file(tmp_path):
    model_of("nmf").save(path := tmp_path / "Workshop.safetensors")
    return path


def test_one_button_learns_from_recordings(page, api):
    follow(page, "Train")
    look(page, "train-empty", "Add one corpus of noise")
    speech = np.r_[signals.speech(seconds=10), np.zeros(6 * 16_000)]  # The verdict needs a pause in the held-out end.
    add_files(page, {"meeting.wav": wav_bytes(speech + signals.hiss(len(speech)))})
    page.get_by_text("More options").click()
    field(page, "Minutes to learn for").fill("0")
    press(page, "Learn from my recordings")
    expect(field(page, "Minutes to learn for")).to_have_accessible_description("Use more than 0.")
    field(page, "Minutes to learn for").fill("0.02")
    press(page, "Learn from my recordings")
    job = api.finish(shown_job(page), 600)
    assert job["status"] == "succeeded", job["error"]
    assert len(api.everything("/v1/corpora")) == 1
    validation = api.call("GET", f"/v1/models/{job['model']}")["validation"]
    expect(page.locator(".verdict")).to_contain_text("It helped." if validation["better"] else "It did not help.")
    expect(page.locator(".verdict")).to_contain_text(validation["verdict"], ignore_case=True)
    look(page, "learnt")


def test_a_trained_model_shows_its_scores_and_settings(page, api):
    follow(page, "Train")
    page.get_by_text("Add a corpus").click()
    for kind, name in (("Noise", "noise"), ("Clean speech", "speech")):
        page.get_by_role("radio", name=kind).check()
        page.locator("input[webkitdirectory]").last.set_input_files(EXAMPLES / name)
        field(page, "Corpus name").fill(f"my {name}")
        press(page, "Add corpus")
        expect(page.get_by_role("button", name=f"Delete my {name}")).to_be_visible()
        expect(page.get_by_text("Ready:")).to_have_count(0)
    field(page, "Model name").fill("Workshop fan")
    page.get_by_text("Settings of the method").click()
    for start, variety in (("general", "0.15"), ("Nothing", "0.95")):
        field(page, "Start from").select_option(label=start)
        expect(field(page, "variety")).to_have_attribute("placeholder", variety)
    small = {"steps": 14, "channels": 8, "width": 8, "filter_channels": 8, "crop_seconds": 1, "snr_db": "0, 10"}
    for name, value in small.items():
        field(page, name).fill(str(value))
    look(page, "train")
    press(page, "Start training")
    assert api.finish(shown_job(page), 600)["status"] == "succeeded"
    expect(page.locator(".verdict")).to_be_visible()
    look(page, "trained")
    assert len(page.locator("polyline").first.get_attribute("points").split()) > 10

    follow(page, "Its settings")
    expect(page.get_by_role("row", name="snr_db").get_by_role("cell")).to_have_text("0, 10")
    (model,) = [each for each in api.everything("/v1/models") if not each["bundled"]]
    pesq = page.get_by_role("row", name="PESQ, wide-band")
    expect(pesq).to_contain_text("Higher is better")
    assert float(pesq.get_by_role("cell").last.inner_text()) == pytest.approx(
        model["validation"]["output"]["pesq_wb"], abs=0.006
    )
    expect(page.locator("main")).not_to_contain_text("pesq_wb")
    look(page, "model")
    follow(page, "Use this model")
    expect(field(page, "Model")).to_have_value(model["id"])


def test_a_wrong_setting_is_explained_beside_its_field(training):
    section = training.get_by_text("Settings of the method")
    section.click()
    for name, value, explanation in [
        ("batch_size", "0", "Use 1 or more."),
        ("batch_size", "2.5", "Enter a whole number."),
        ("learning_rate", "fast", "Enter a number, such as 2 or 0.5."),
        ("learning_rate", "0", "Use more than 0."),
        ("channels", "12", "Use a multiple of 8."),
        ("channels", "16", "Channels cannot differ from the model to start from."),
        ("snr_db", "5", "A value is missing."),
        ("snr_db", "1 2 3", "Give at most 2 values."),
        ("snr_db", "5, 99", "Use 60 or less."),
        ("snr_db", "10, 0", "snr_db must give the lowest first."),
    ]:
        (control := field(training, name)).fill(value)
        section.click()
        expect(control).to_be_hidden()
        press(training, "Start training")
        expect(control).to_be_focused()
        expect(control).to_have_accessible_description(re.compile(f"^{re.escape(explanation)}"))
        if value == "12":
            look(training, "train-wrong")
        control.fill("")
        expect(training.locator(".error")).to_have_count(0)


def test_the_papers_defaults_are_those_shown(training):
    field(training, "Method").select_option("gmm-nmf")
    training.get_by_text("Settings of the method").click()
    for defaults in ("paper", "ours"):
        field(training, "defaults").select_option(defaults)
        used = METHODS["gmm-nmf"].parse_settings({"defaults": defaults})
        for name in ("noise_bases", "alpha_speech", "joint_iterations"):
            expect(field(training, name)).to_have_attribute("placeholder", f"{getattr(used, name):g}")
        expect(field(training, "output").locator("option:checked")).to_have_text(f"default ({used.output})")


def test_the_chosen_corpus_never_changes_by_itself(training, api):
    choice = field(training, "Noise corpus")
    expect(choice.locator("option:checked")).to_have_text("first noise")
    add_corpus(api, "second noise", "noise")
    expect(choice.locator("option")).to_have_count(2)
    expect(choice.locator("option:checked")).to_have_text("first noise")
    press(training, "Delete first noise")
    expect(choice.locator("option:checked")).to_have_text("Choose…")
    press(training, "Start training")
    expect(choice).to_have_accessible_description("Choose one.")
    assert not api.everything("/v1/jobs")


def test_every_list_of_models_follows_the_service(training, model_file):
    cleaning, comparing = (training.context.new_page() for _ in range(2))
    cleaning.goto("/")
    comparing.goto("/#/compare")
    field(training, "Method").select_option("nmf")
    lists = [field(training, "Start from"), field(cleaning, "Model"), comparing.get_by_role("group", name="Finished")]
    for each in lists:
        expect(each).to_be_attached()
    training.locator("input[accept]").set_input_files(model_file)
    for each in lists:
        expect(each).to_contain_text("Workshop")
    press(training, "Delete Workshop")
    for each in lists:
        expect(each).not_to_contain_text("Workshop")


def test_comparing_methods(page, api):
    follow(page, "Compare")
    look(page, "compare-empty", "Add them under Train")
    api.corpus("speech", *map(api.upload, (EXAMPLES / "speech").iterdir()))
    api.corpus("noise", api.upload(EXAMPLES / "noise" / "fan.flac"))
    for model, wanted in (("general", False), ("wiener", True), ("nmf", True)):
        field(page, model).set_checked(wanted)
    field(page, "Test on").select_option("speakers")
    field(page, "SNRs (dB)").fill("0, 5")
    look(page, "compare")
    page.get_by_text("More options").click()
    field(page, "Test clips").fill("2")
    press(page, "Compare")
    assert api.finish(shown_job(page), 600)["status"] == "succeeded"
    expect(page.get_by_role("row", name="nmf").first).to_contain_text("±")
    expect(heading(page, re.compile("^STOI"))).to_contain_text("Higher is better")
    wait_for(lambda: page.evaluate("[...document.querySelectorAll('.plot')].filter(x => x.naturalWidth).length") == 2)
    look(page, "compared")
