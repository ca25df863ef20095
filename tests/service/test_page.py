"""The web page in real Chromium. Set SCREENSHOTS to a folder to keep a picture of each view."""

import os
import re
import zipfile
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import signals
from tests.support.processes import program, wait_for
from tests.support.service import Service, zip_of
from tests.support.signals import EXAMPLES, ffmpeg, wav_bytes, write

pytestmark = pytest.mark.slow
expect.set_options(timeout=90_000)

MARKUP = "<img src=x onerror=alert(1)>"
# Measures what the page sends to the speakers.
LISTENER = """
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target) {
  if (target instanceof AudioDestinationNode) {
    window.ear = target.context.ear ??= new AnalyserNode(target.context, { fftSize: 8192 });
    connect.call(this, window.ear);
  }
  return connect.call(this, target);
};
window.heard = () => {
  const samples = new Float32Array(8192);
  window.ear.getFloatTimeDomainData(samples);
  return 10 * Math.log10(samples.reduce((sum, x) => sum + x * x, 1e-20) / samples.length);
};
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("page"), workers=1) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-background-networking"])


@pytest.fixture
def visitor(browser, service):
    """A page that has not signed in. Any error on its console, or request to another host, fails the test."""
    page, errors = browser.new_page(viewport={"width": 1100, "height": 800}), []
    page.add_init_script(LISTENER)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: request.url.startswith(service.url) or errors.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else errors.append(dialog.message))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def page(visitor, service, api):
    visitor.goto(service.url)
    look(visitor, "sign-in", "Sign in")
    visitor.get_by_label("Key").fill(api.key)
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("heading", name="Clean your recordings")).to_be_visible()
    return visitor


def look(page, name, text=None):
    """Checks that the view fits a phone's width."""
    if text:
        expect(page.get_by_text(text).first).to_be_visible()
    for width, scheme in ((375, "dark"), (1100, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def add_files(page, files):
    chosen = [
        {"name": name, "mimeType": "application/octet-stream", "buffer": content} for name, content in files.items()
    ]
    page.locator("input[multiple]").set_input_files(chosen)
    expect(page.get_by_text("Ready:")).to_be_visible()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def wait_for_player(page):
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(page.locator(".busy")).to_be_hidden()


def test_the_printed_link_signs_in_once(visitor, service):
    link = re.search(r"http://\S+/sign-in/\w+", service.logs())[0]
    visitor.goto(link)
    expect(visitor.get_by_role("heading", name="Clean your recordings")).to_be_visible()
    (cookie,) = visitor.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    assert "sign-in" not in visitor.url

    again = {"json": {"secret": link.rpartition("/")[2]}, "headers": {"X-Unhiss-Page": "1"}}
    assert httpx.post(f"{service.url}/session", **again).status_code == 401
    with httpx.Client(base_url=service.url, cookies={cookie["name"]: cookie["value"]}) as forger:
        assert forger.post("/v1/files", content=b"x").status_code == 403
        assert "script-src 'self'" in forger.get("/").headers["content-security-policy"]
        press(visitor, "Sign out")
        expect(visitor.get_by_role("heading", name="Sign in")).to_be_visible()
        assert forger.get("/v1/files").status_code == 401


def test_preview_clean_and_download(page, api, tmp_path):
    look(page, "clean-empty")
    add_files(page, {"Episode 12.flac": (EXAMPLES / "noisy.flac").read_bytes()})
    press(page, "Preview first")
    wait_for_player(page)
    look(page, "clean")
    page.get_by_label("Gentle").check()
    press(page, "Clean")
    expect(page.get_by_role("heading", name="Listen")).to_be_visible()
    wait_for_player(page)
    look(page, "listen")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    (job,) = api.everything("/v1/jobs")
    assert (download.value.suggested_filename, job["request"]["max_attenuation"]) == ("Episode 12.flac", 8)
    assert download.value.path().read_bytes() == api.content(api.items(job["id"])[0]["output"])


def test_listening_to_a_long_file_that_the_browser_cannot_decode(page, api, service, tmp_path):
    samples = np.r_[signals.noisy(seconds=55), signals.hiss(45 * 16_000, 0.03)]
    ffmpeg("-i", write(tmp_path / "a.wav", samples), tmp_path / "talk.wma")
    page.goto(f"{service.url}/#/jobs/{api.enhance(api.upload(tmp_path / 'talk.wma'))}")
    wait_for_player(page)
    look(page, "listen-long")
    page.get_by_label("Position").fill("77")
    page.get_by_role("button", name="Play").press("Space")
    # Only noise is here: about -30 dB of it in the original and in what was removed, and little when cleaned.
    for mix, level in [("Original", "> -34"), ("Cleaned", "< -42"), ("Removed noise", "> -34")]:
        page.get_by_label(mix).check()
        wait_for(lambda level=level: page.evaluate(f"heard() {level}"), what=mix)
    expect(page.locator(".clock")).to_have_text(re.compile(r"1:2[1-9] / 1:[34]\d"))  # Into the next window.
    assert page.evaluate("heard()") > -34
    press(page, "Pause")

    box = page.locator(".detail").bounding_box()
    page.mouse.move(box["x"] + 0.25 * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 50)
    page.mouse.up()
    look(page, "listen-marked")
    press(page, "Learn this noise and clean")
    job = api.finish(wait_for(lambda: (jobs := api.everything("/v1/jobs"))[1:] and jobs[0])["id"])
    assert job["status"] == "succeeded"
    assert list(map(float, job["request"]["noise_from"].split(":"))) == pytest.approx([85, 90], abs=0.2)


def test_a_failed_file_among_good_ones(page, api):
    page.get_by_role("link", name="Jobs").click()
    look(page, "jobs-empty", "Nothing here yet")
    page.get_by_role("link", name="Clean a recording").click()
    short = wav_bytes(signals.noisy(seconds=1))
    archive = zip_of({f"calls/{number:02}.wav": short for number in range(30)} | {"notes.txt": b"text"})
    add_files(page, {f"{MARKUP}.wav": b"not audio", "good.wav": short, "calls.zip": archive})
    press(page, "Clean 3 files")
    look(page, "job-partial", "Partly done")
    expect(page.get_by_text("31 of 32 files cleaned")).to_be_visible()
    press(page, "Next")
    expect(page.get_by_text("calls/29.wav")).to_be_visible()
    page.get_by_label("Only the files that failed").check()
    expect(page.get_by_role("listitem")).to_have_text([re.compile(re.escape(MARKUP) + ".*not audio")])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all").click()
    assert len(zipfile.ZipFile(download.value.path()).namelist()) == 31

    press(page, "Retry failed")
    (job,) = api.everything("/v1/jobs")
    wait_for(lambda: [item["attempts"] for item in api.items(job["id"], status="failed")] == [2])
    page.get_by_role("link", name="Jobs").click()
    look(page, "jobs", "1 failed")
    page.get_by_role("link", name="and 31 more").click()
    press(page, "Delete")
    expect(page.get_by_text("Nothing here yet")).to_be_visible()


def test_canceling_a_waiting_job(page, api, service):
    job_id = api.enhance(api.upload(EXAMPLES / "noisy.flac"), pool="gpu")
    page.goto(f"{service.url}/#/jobs/{job_id}")
    look(page, "job-waiting", "Waiting for a gpu worker")
    press(page, "Cancel")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert api.job(job_id)["status"] == "canceled"


def test_training_and_using_a_model(page, api):
    page.get_by_role("link", name="Train").click()
    look(page, "train-empty", "Add one corpus of noise")
    for kind, name in (("Noise", "noise"), ("Clean speech", "speech")):
        page.get_by_role("radio", name=re.compile(f"^{kind}")).check()
        page.locator("input[webkitdirectory]").set_input_files(EXAMPLES / name)
        page.get_by_label("Corpus name").fill(f"my {name}")
        press(page, "Add corpus")
        expect(page.get_by_role("listitem").filter(has_text=f"my {name}")).to_be_visible()
    page.get_by_label("Model name").fill("Workshop fan")
    page.get_by_text("Settings of the method").click()
    page.get_by_label(re.compile("^steps")).fill("14")
    page.get_by_label("snr_db").fill("0, 10")
    for start, variety in (("Nothing", "0.95"), ("general", "0.15")):
        page.get_by_label("Start from").select_option(label=start)
        expect(page.get_by_label(re.compile("^variety"))).to_have_attribute("placeholder", variety)
    look(page, "train")
    press(page, "Start training")
    look(page, "trained", "On held-out audio this model is")
    assert len(page.locator("polyline").first.get_attribute("points").split()) > 10
    (model,) = [each for each in api.everything("/v1/models") if not each["bundled"]]
    assert (model["settings"]["steps"], model["settings"]["snr_db"]) == (14, [0, 10])
    page.get_by_role("link", name="Use this model").click()
    expect(page.get_by_label("Model")).to_have_value(model["id"])


def test_comparing_methods(page, api):
    api.corpus("speech", *map(api.upload, (EXAMPLES / "speech").iterdir()))
    api.corpus("noise", api.upload(EXAMPLES / "noise" / "fan.flac"))
    page.get_by_role("link", name="Compare").click()
    page.get_by_role("checkbox", name=re.compile("^gmm-nmf")).check()
    page.get_by_label("Test on").select_option("speakers")
    page.get_by_label("SNRs").fill("0, 5")
    look(page, "compare")
    press(page, "Compare")
    expect(page.get_by_role("row", name="gmm-nmf").first).to_contain_text("±")
    wait_for(lambda: page.evaluate("[...document.querySelectorAll('.plot')].filter(x => x.naturalWidth).length") == 2)
    look(page, "compared")


def test_the_reference_of_the_api_needs_no_internet(visitor, service):
    visitor.goto(f"{service.url}/docs")
    look(visitor, "docs", "POST /v1/jobs/{id}/retry")
