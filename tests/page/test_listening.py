"""The player, of previews and of results."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.browsing import (
    SHORT,
    add_files,
    add_folder,
    downloaded,
    fact,
    field,
    follow,
    hear,
    look,
    press,
    shown_job,
    use_model,
    wait_for_player,
)
from tests.support import signals
from tests.support.processes import wait_for
from tests.support.signals import ffmpeg, hiss, wav_bytes, write

pytestmark = pytest.mark.slow

RATE = 8_000
NOISE, QUIET = (-34, -27), (-120, -40)  # How `noise` sounds as it is, and once cleaned.


def noise(seconds):
    return hiss(seconds * RATE, 0.03)


def position(page):
    return float(field(page, "Position").input_value())


def click_at(page, locator, share):
    box = locator.bounding_box()
    locator.click(position={"x": share * box["width"], "y": box["height"] / 2})


def show_result(page, api, content, name="a.wav", **options):
    job_id = api.enhance(api.upload(content, name), **{"model": "wiener"} | options)
    page.goto(f"/#/jobs/{job_id}")
    wait_for_player(page)
    return job_id


def preview(page, content):
    add_files(page, {"a.wav": content})
    use_model(page)
    press(page, "Preview first")
    wait_for_player(page)


@pytest.mark.parametrize("seconds", [20, 60])
def test_a_preview_shows_its_length_jumps_and_plays_to_the_end(page, seconds):
    preview(page, wav_bytes(noise(seconds), RATE))
    length = f"{seconds // 60}:{seconds % 60:02}"
    expect(page.locator(".clock")).to_have_text(f"0:00 / {length}")
    field(page, "Position").fill(str(seconds - 1))
    press(page, "Play")
    expect(page.locator(".clock")).to_have_text(f"{length} / {length}")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    wait_for_player(page)
    expect(page.locator(".error")).to_have_count(0)


def test_any_recording_of_a_folder_can_be_previewed(page, tmp_path):
    files = {"README.md": b"# Show", "Makefile": b"all:", "a.wav": SHORT, "b.wav": wav_bytes(noise(3), RATE)}
    add_folder(page, tmp_path / "show", files)
    use_model(page)
    press(page, "Preview first")
    choice = field(page, "File to preview")
    expect(choice.locator("option:checked")).to_contain_text(".wav")
    expect(choice).not_to_contain_text("README")
    for name, length in (("show/a.wav", "0:01"), ("show/b.wav", "0:03")):
        choice.select_option(label=name)
        expect(page.locator(".clock")).to_have_text(f"0:00 / {length}")
    choice.select_option(label="show/Makefile")
    expect(page.locator(".error")).to_contain_text("not audio")
    press(page, "Remove show/Makefile")
    expect(page.locator(".error").locator("visible=true")).to_have_count(0)


def test_changing_the_strength_keeps_the_position(page):
    preview(page, wav_bytes(noise(60), RATE))
    field(page, "Position").fill("33")
    page.locator("[name=max_attenuation]").select_option(label="Gentle")
    wait_for_player(page)
    assert position(page) == 33
    press(page, "Play")
    hear(page, -40, -36)
    page.locator("[name=max_attenuation]").select_option(label="Full")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    assert position(page) >= 33
    hear(page, *QUIET)


def test_listening_to_a_long_file_that_the_browser_cannot_decode(page, api, tmp_path):
    ffmpeg("-i", write(tmp_path / "a.wav", np.r_[signals.noisy(RATE, 10), noise(90)], RATE), tmp_path / "talk.wma")
    show_result(page, api, (tmp_path / "talk.wma").read_bytes(), "talk.wma")
    field(page, "Match the loudness").uncheck()
    field(page, "Position").fill("37")
    page.get_by_role("button", name="Play").press("Space")
    for version, levels in [("Original", NOISE), ("Cleaned", QUIET), ("Removed noise", NOISE)]:
        field(page, version).check()
        hear(page, *levels)
    wait_for(lambda: position(page) > 41)  # Into the next window.
    hear(page, *NOISE)

    page.reload()
    field(page, "Position").fill("81")
    expect(page.locator(".clock")).to_contain_text("1:21")
    wait_for_player(page)
    (detail := page.locator(".detail")).scroll_into_view_if_needed()
    box = detail.bounding_box()
    page.mouse.move(box["x"] + 0.25 * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 50)
    page.mouse.up()
    look(page, "listen-marked")
    assert [float(field(page, label).input_value()) for label in ("Noise from (s)", "to (s)")] == pytest.approx(
        [85, 90], abs=0.2
    )


def test_a_result_says_which_stretch_it_learnt_from(page, api):
    show_result(page, api, wav_bytes(np.r_[noise(2), signals.noisy(RATE, 1)], RATE))
    field(page, "Noise from (s)").fill("0.5")
    field(page, "to (s)").fill("0.6")
    press(page, "Learn this noise and clean")
    expect(field(page, "to (s)")).to_have_accessible_description("Mark half a second or more.")
    field(page, "to (s)").fill("2")
    press(page, "Learn this noise and clean")
    expect(fact(page, "Noise learnt from")).to_have_text("0.5 to 2 s")
    expect(fact(page, "Model")).to_have_text("general-nmf")
    assert api.finish(shown_job(page))["status"] == "succeeded"


@pytest.mark.parametrize("start", ["preview", "result"])
def test_learning_from_a_stretch_keeps_the_rest_of_the_batch(page, api, start):
    add_files(page, {"a.wav": wav_bytes(np.r_[noise(2), signals.noisy(RATE, 1)], RATE), "b.wav": SHORT})
    use_model(page)
    if start == "preview":
        press(page, "Preview first")
    else:
        press(page, "Clean 2 files")
        follow(page, "a.wav")
    field(page, "Noise from (s)").fill("0")
    field(page, "to (s)").fill("2")
    press(page, "Learn this noise and clean all the files")
    expect(fact(page, "Noise learnt from")).to_have_text("a.wav, 0 to 2 s")
    expect(page.get_by_text("2 of 2 files cleaned")).to_be_visible()
    request = api.job(shown_job(page))["request"]
    assert request["noise"] and not request.get("noise_from")  # b.wav has speech in that stretch.


def test_before_and_after_are_equally_loud(page, api):
    """The result is far louder than the original, and a steady sound shows that at any moment."""
    show_result(page, api, wav_bytes(noise(19) / 3, RATE), max_attenuation=0, loudness=-16)
    press(page, "Play")
    for matched, original, cleaned in [(False, -40, -17), (True, -24, -24)]:
        field(page, "Match the loudness").set_checked(matched)
        for version, level in (("Original", original), ("Cleaned", cleaned)):
            field(page, version).check()
            hear(page, level - 2, level + 2)


def test_the_timeline_marks_what_was_kept_and_repaired(page, api):
    samples, times = signals.speech(16_000, 45) + hiss(45 * 16_000, 0.002), np.arange(8_000) / 16_000
    samples[29 * 16_000 : 32 * 16_000] = hiss(3 * 16_000, 0.002)
    samples[30 * 16_000 :][:8_000] += 0.1 * (np.sin(2 * np.pi * 770 * times) + np.sin(2 * np.pi * 1336 * times))
    samples[10 * 16_000 : 12 * 16_000 : 4_000] = 0.9
    job_id = show_result(page, api, wav_bytes(samples), model="fast")
    events = api.call("GET", f"/v1/jobs/{job_id}/items/{api.items(job_id)[0]['id']}")["report"]["events"]
    expect(page.locator(".mark")).to_have_count(len(events))
    tone, clicks = (next(event for event in events if event["kind"] == kind) for kind in ("tone", "clicks"))

    page.locator(".kept").get_by_title("Tone kept").first.click()
    wait_for(lambda: position(page) == pytest.approx(tone["start"], abs=0.01))
    page.get_by_text("What was kept and repaired").click()
    page.get_by_role("button", name="Clicks repaired").first.click()
    wait_for(lambda: position(page) == pytest.approx(clicks["start"], abs=0.01))
    click_at(page, field(page, "Position"), 0.8)
    wait_for(lambda: position(page) == pytest.approx(36, abs=0.3))
    wait_for_player(page)
    look(page, "listen-timeline")
    labels = downloaded(page, "Labels for Audacity").path().read_text().splitlines()
    assert [float(line.split("\t")[0]) for line in labels] == pytest.approx([e["start"] for e in events], abs=0.001)


def test_listening_does_not_wait_for_a_long_job(page, api):
    show_result(page, api, wav_bytes(noise(60), RATE))
    minute = ffmpeg(
        "-stream_loop", -1, "-i", signals.EXAMPLES / "noisy.flac", "-t", 60, "-ar", RATE, "-f", "mulaw", "-"
    )
    long_job = api.enhance(api.upload(minute * 120, "two hours.ulaw"))
    try:
        wait_for(lambda: api.job(long_job)["status"] == "running")
        field(page, "Match the loudness").uncheck()
        field(page, "Position").fill("45")
        field(page, "Removed noise").check()
        press(page, "Play")
        hear(page, *NOISE)
        assert api.job(long_job)["status"] == "running"
    finally:
        api.post(f"/v1/jobs/{long_job}/cancel")


def test_a_result_plays_after_its_upload_is_deleted(page, api):
    job_id = api.finish(api.enhance(file := api.upload(wav_bytes(noise(19), RATE), "a.wav"), max_attenuation=0))["id"]
    api.call("DELETE", f"/v1/files/{file}", 204)
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_text("The original has been deleted")).to_be_visible()
    press(page, "Play")
    hear(page, *NOISE)
    expect(page.locator(".clock")).to_have_text(re.compile("/ 0:19"))
