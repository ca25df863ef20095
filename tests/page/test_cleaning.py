"""Choosing files and options, and what the job then says."""

import random
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.page.browsing import (
    SHORT,
    add_files,
    add_folder,
    choose_files,
    downloaded,
    fact,
    field,
    follow,
    heading,
    look,
    press,
    shown_job,
    use_model,
    wait_for_player,
)
from tests.support.processes import wait_for
from tests.support.service import zip_of
from tests.support.signals import EXAMPLES

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
LONG_NAME = "Episode_12_" + "final_" * 20 + "mix.flac"


def test_an_episode_is_finished_with_a_preset_alone(page, api):
    look(page, "clean-empty")
    add_files(page, {LONG_NAME: (EXAMPLES / "noisy.flac").read_bytes()})
    expect(field(page, "Model")).to_be_hidden()
    field(page, "Podcast").check()
    press(page, "Preview first")
    wait_for_player(page)
    look(page, "clean")
    press(page, "Clean")
    expect(heading(page, "Listen")).to_be_visible()
    wait_for_player(page)
    expect(fact(page, "Preset")).to_have_text("Podcast")
    expect(fact(page, "Loudness, before and after")).to_contain_text(re.compile(r"→ −1[56]\.\d"))
    look(page, "listen")
    download = downloaded(page, "Download")
    assert download.suggested_filename == LONG_NAME
    assert download.path().read_bytes() == api.content(api.items(shown_job(page))[0]["output"])


def test_every_option_has_a_field_and_only_changes_are_sent(page, api):
    add_files(page, {"a.wav": SHORT})
    use_model(page)
    options = api.call("GET", "/openapi.json")["components"]["schemas"]["EnhanceRequest"]["properties"]
    for name in ("preset", "keep", "leave", "level", "skip_above_snr"):
        assert options[name]["x-option"]["label"] and page.locator(f"[name={name}]").count()
    expect(page.locator("details select").nth(1)).to_have_attribute("name", "max_attenuation")
    level, loudness = page.locator("[name=level]"), page.locator("[name=loudness]")
    field(page, "Podcast").check()
    expect(level).to_be_checked()
    expect(loudness).to_have_value("-16")
    level.uncheck()
    field(page, "Broadcast").check()
    expect(loudness).to_have_value("-23")
    expect(level).not_to_be_checked()
    loudness.select_option("")
    for value in ("hum", "clicks"):
        page.locator(f"[name=leave][value={value}]").check()
    look(page, "clean-options")
    with page.expect_request("**/v1/jobs") as request:
        press(page, "Clean")
    sent = {name: value for name, value in request.value.post_data_json.items() if "x-option" in options[name]}
    assert sent == {"preset": "broadcast", "level": False, "loudness": None, "leave": "clicks,hum"}
    api.finish(job_id := shown_job(page))
    report = api.items(job_id)[0]["report"]
    assert (report["gain_db"], report["settings"].get("level", False)) == (0, False)


def test_two_results_of_one_file_say_what_made_them(page, api):
    api.finish(api.enhance(api.upload(SHORT, "a.wav"), model="wiener", max_attenuation=8))
    follow(page, "Jobs")
    follow(page, "a.wav")
    expect(fact(page, "Model")).to_have_text("wiener")
    expect(fact(page, "Strength")).to_have_text("Gentle")
    follow(page, "Clean again")
    use_model(page, "fast")
    press(page, "Clean")
    expect(fact(page, "Model")).to_have_text("fast")
    follow(page, "Jobs")
    made = [re.compile("Model: fast · Strength: Full"), re.compile("Model: wiener · Strength: Gentle")]
    expect(page.get_by_role("listitem")).to_have_text(made)
    assert len(api.everything("/v1/files")) == 1


def test_uploads_that_fail_stay_in_the_job(page):
    page.route(re.compile(r"/v1/files\?name=(lost|late)"), lambda route: route.abort())
    add_files(page, {"good.wav": SHORT, "empty.wav": b"", "lost.wav": SHORT, "late.wav": SHORT})
    look(page, "clean-failed-uploads", "3 failed")
    page.unroute_all()
    press(page, "Try again late.wav")
    use_model(page)
    press(page, "Clean 2 files")
    expect(page.get_by_text("Partly done")).to_be_visible()
    expect(page.get_by_text("2 of 4 files cleaned")).to_be_visible()
    expect(page.get_by_role("row", name="empty.wav")).to_contain_text("The file is empty")
    expect(page.get_by_role("row", name="lost.wav")).to_contain_text("not uploaded")


def test_a_picked_file_can_be_removed_with_its_upload(page, api):
    add_files(page, {f"{number}.wav": SHORT for number in range(8)})
    press(page, "Show more")
    press(page, "Remove 7.wav")
    expect(page.get_by_role("button", name="Clean 7 files")).to_be_enabled()
    wait_for(lambda: {file["name"] for file in api.everything("/v1/files")} == {f"{n}.wav" for n in range(7)})
    press(page, "Clear")
    expect(page.get_by_role("button", name="Clean", exact=True)).to_be_disabled()
    wait_for(lambda: not api.everything("/v1/files"))


def test_a_folder_keeps_its_tree_and_its_documents_are_skipped(page, api, tmp_path):
    document = zip_of({"[Content_Types].xml": b"<Types/>", "word/document.xml": b"<w/>"})
    files = {"...and so.wav": SHORT, "may/calls.zip": zip_of({"1/a.wav": SHORT}), "notes.docx": document}
    add_folder(page, tmp_path / "show", files | {".DS_Store": b"x", "empty.txt": b""})
    use_model(page)
    press(page, "Clean 3 files")
    expect(page.get_by_text("Done", exact=True)).to_be_visible()
    expect(page.get_by_text("Skipped 1 other file: show/notes.docx")).to_be_visible()
    names = zipfile.ZipFile(downloaded(page, "Download all").path()).namelist()
    assert sorted(names) == ["show/...and so.wav", "show/may/calls/1/a.wav"]


def test_a_large_upload_carries_on_after_a_break_and_a_reload(page, api, tmp_path):
    part, offsets, broken = 8 * 2**20, [], {1: 1, 2: 10**6}
    (path := tmp_path / "Zoë.wav").write_bytes(random.Random(0).randbytes(2 * part + 1000))

    def cut(route):
        if route.request.method == "PATCH":
            offsets.append(number := int(route.request.headers["upload-offset"]) // part)
            if offsets.count(number) <= broken.get(number, 0):
                return route.abort()
        return route.fallback()

    page.route("**/v1/uploads/*", cut)
    with page.expect_event("requestfailed", lambda request: request.headers.get("upload-offset") == str(2 * part)):
        page.locator("input[multiple]").set_input_files(path)
    page.reload()
    follow(page, "Files")
    look(page, "files-unfinished", "Pick it again to carry on")
    follow(page, "Clean")
    broken.clear()
    page.locator("input[multiple]").set_input_files(path)
    expect(page.get_by_text("Ready: 1 file")).to_be_visible()
    assert offsets[:3] == [0, 1, 1] and set(offsets[3:]) == {2}
    (file,) = api.everything("/v1/files")
    assert file["name"] == "Zoë.wav" and api.content(file["id"]) == path.read_bytes()


def test_a_failed_file_among_good_ones(page, api):
    follow(page, "Jobs")
    look(page, "jobs-empty", "Nothing here yet")
    follow(page, "Clean a recording")
    archive = zip_of({f"calls/{number:02}.wav": SHORT for number in range(30)} | {"notes.txt": b"text"})
    add_files(page, {f"{MARKUP}.wav": b"not audio", f"{LONG_NAME}.wav": SHORT, "calls.zip": archive})
    use_model(page)
    press(page, "Clean 3 files")
    expect(page.get_by_text("Partly done")).to_be_visible()
    expect(page.get_by_text("31 of 32 files cleaned")).to_be_visible()
    press(page, "File")
    expect(page.get_by_role("rowheader").first).to_contain_text(MARKUP)
    look(page, "job-partial")
    press(page, "Next")
    expect(page.get_by_text("calls/29.wav")).to_be_visible()
    field(page, "Only the files that failed").check()
    expect(page.get_by_role("rowheader")).to_have_text([re.compile(re.escape(MARKUP) + ".*not audio", re.I)])
    assert len(zipfile.ZipFile(downloaded(page, "Download all").path()).namelist()) == 31

    press(page, "Retry failed")
    wait_for(lambda: [item["attempts"] for item in api.items(shown_job(page), status="failed")] == [2])
    follow(page, "Jobs")
    look(page, "jobs", "Model: wiener")


def test_canceling_a_waiting_job(page, api):
    job_id = api.enhance(api.upload(SHORT, "a.wav"), pool="gpu")
    page.goto(f"/#/jobs/{job_id}")
    look(page, "job-waiting", "Waiting for a gpu worker")
    press(page, "Cancel")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert api.job(job_id)["status"] == "canceled"


def test_an_error_goes_with_its_cause(page, api):
    choose_files(page, {"a.wav": SHORT})
    use_model(page)
    (tracks := field(page, "Sound tracks to clean")).fill("the first")
    press(page, "Clean")
    expect(tracks).to_have_accessible_description(re.compile("^Write numbers from 1"))
    tracks.fill("1")
    expect(page.locator(".error")).to_have_count(0)

    page.goto(f"/#/jobs/{api.enhance(api.upload(SHORT, 'b.wav'), pool='gpu')}")
    expect(heading(page, "b.wav")).to_be_visible()
    page.route("**/v1/**", lambda route: route.abort())
    expect(page.get_by_text("The service cannot be reached")).to_be_visible()
    page.unroute_all()
    expect(page.locator(".error")).to_have_count(0)


def test_the_reference_of_the_api_needs_no_internet(visitor):
    visitor.goto("/docs")
    look(
        visitor, "docs", "POST /v1/jobs/{id}/retry", part="header, section:nth-of-type(-n+3)"
    )  # The rest is more of the same.
