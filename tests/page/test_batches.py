"""Locations, inspection and the table of a batch, and all of it on the scaled service."""

import re
import zipfile
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.page.browsing import (
    add_files,
    downloaded,
    fact,
    field,
    follow,
    heading,
    hear,
    look,
    open_page,
    press,
    shown_job,
    sign_in,
    use_model,
    wait_for_player,
)
from tests.support import signals
from tests.support.processes import Minio, Redis, wait_for
from tests.support.service import Service
from unhiss_store import locations

pytestmark = pytest.mark.slow

SPEECH = signals.speech(8_000, 4)
LEVELS = {"a.wav": 0.01, "b.wav": 0.05, "c.wav": 0.001}
CALLS = {name: signals.wav_bytes(SPEECH + signals.hiss(len(SPEECH), level), 8_000) for name, level in LEVELS.items()}
NOISIEST_FIRST = ["b.wav", "a.wav", "c.wav"]


def expect_order(page, names):
    expect(page.get_by_role("rowheader").get_by_role("link")).to_have_text(names)


def test_the_noisiest_files_are_found_heard_and_cleaned(page, api):
    add_files(page, CALLS)
    press(page, "Only measure the noise")
    expect(page.get_by_text("3 of 3 files measured")).to_be_visible()
    expect_order(page, NOISIEST_FIRST)
    look(page, "inspected")
    assert "snr_db" in downloaded(page, "Table (CSV)").path().read_text()
    (worst,) = [item["inspection"] for item in api.items(shown_job(page)) if item["name"] == "b.wav"]
    follow(page, "b.wav")
    assert float(fact(page, "Speech above noise").inner_text().split()[0].replace("−", "-")) == round(worst["snr_db"])
    wait_for_player(page)
    look(page, "inspection")

    follow(page, "All files of this job")
    follow(page, "Clean these")
    use_model(page)
    press(page, "Clean 3 files")
    expect(page.get_by_text("3 of 3 files cleaned")).to_be_visible()
    expect_order(page, NOISIEST_FIRST)
    press(page, "File")
    expect_order(page, list(CALLS))
    press(page, "Noise")
    expect_order(page, NOISIEST_FIRST)
    look(page, "batch")


def test_a_location_is_cleaned_in_place_and_only_once(visitor, api, service, tmp_path):
    (tmp_path / "2027" / "may").mkdir(parents=True)
    for name, content in CALLS.items():
        (tmp_path / "2027" / "may" / name).write_bytes(content)
    owner = api.call("GET", "/v1/account")["owner"]
    locations.declare(service.store, "calls", str(tmp_path), [owner], [owner])
    page = sign_in(visitor, api)

    def clean_into(folder):
        use_model(page)
        field(page, "Results").select_option("calls")
        field(page, "Folder to write to").fill(folder)
        press(page, "Clean")

    field(page, "Recordings").select_option("calls")
    page.get_by_text("Browse").first.click()
    for folder in ("2027/", "may/"):
        press(page, folder)
    expect(page.get_by_text("b.wav")).to_be_visible()
    clean_into("../out")
    expect(field(page, "Folder to write to")).to_have_accessible_description(re.compile("^Write a path within"))
    look(page, "clean-location")
    field(page, "Folder to write to").fill("out")
    press(page, "Clean")
    expect(page.get_by_text("3 of 3 files cleaned")).to_be_visible()
    expect(fact(page, "To")).to_have_text("calls/out")
    assert {path.name for path in (tmp_path / "out").glob("*.wav")} == set(CALLS)
    look(page, "batch-location")
    follow(page, "b.wav")
    expect(fact(page, "Written to")).to_have_text("calls/out/b.wav")
    wait_for_player(page)

    follow(page, "All files of this job")
    follow(page, "Clean again")
    clean_into("out")
    expect(page.get_by_text("3 files needed nothing")).to_be_visible()


@pytest.fixture
def scaled(tmp_path, postgres):
    with ExitStack() as stack:
        stack.callback((minio := Minio(tmp_path)).kill)
        stack.callback((redis := Redis(tmp_path)).kill)
        variables = {"UNHISS_BROKER_URL": redis.url, "UNHISS_DATABASE_URL": postgres.new_database()}
        service = stack.enter_context(Service(tmp_path, **variables, **minio.variables))
        for _ in range(2):
            service.add_worker()
        yield service


def test_the_page_on_postgresql_redis_minio_and_two_workers_with_dnsmos(browser, scaled):
    with scaled.new_owner() as api, open_page(browser, scaled.url) as page:
        wait_for(lambda: len(api.everything("/v1/workers")) == 2, 300)
        sign_in(page, api)
        add_files(page, CALLS)
        field(page, "Podcast").check()
        use_model(page, "fast")
        field(page, "Estimate the quality").check()
        press(page, "Clean 3 files")
        job_id = shown_job(page)
        assert api.finish(job_id, 600)["status"] == "succeeded"
        expect_order(page, NOISIEST_FIRST)
        items = {item["name"]: item for item in api.items(job_id)}
        with zipfile.ZipFile(downloaded(page, "Download all").path()) as archive:
            assert {name: archive.read(name) for name in CALLS} == {n: api.content(items[n]["output"]) for n in CALLS}

        follow(page, "b.wav")
        scores = [items["b.wav"]["metrics"][side]["dnsmos_bak"] for side in ("input", "output")]
        cells = page.get_by_role("row", name="DNSMOS, background").get_by_role("cell")
        expect(cells).to_have_count(2)
        assert list(map(float, cells.all_inner_texts())) == pytest.approx(scores, abs=0.006)
        assert scores[1] > scores[0] + 0.5
        wait_for_player(page)
        press(page, "Play")
        hear(page, -120, -5)
        look(page, "listen-dnsmos")

        follow(page, "All files of this job")
        press(page, "Delete")
        expect(heading(page, "Jobs")).to_be_visible()
        wait_for(lambda: api.call("GET", "/v1/account")["stored_bytes"] == 0)
        assert not scaled.blobs()  # Nothing was kept on the API's own disk.
