"""Signing in and out, and an owner's files and storage."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.page.browsing import RAW_ID, SHORT, downloaded, field, follow, heading, look, press, sign_in

pytestmark = pytest.mark.slow


def test_the_printed_link_signs_in_once_and_then_says_so(visitor, service):
    link = re.search(r"http://\S+/sign-in/\w+", service.logs())[0]
    visitor.goto(link)
    expect(visitor.get_by_role("banner")).to_contain_text("Signed in as admin")
    (cookie,) = visitor.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    assert "sign-in" not in visitor.url
    visitor.goto(link)
    expect(visitor.get_by_text("used already, or has expired. You are still signed in as admin")).to_be_visible()

    with httpx.Client(base_url=service.url, cookies={cookie["name"]: cookie["value"]}) as other_site:
        assert other_site.post("/v1/files", content=b"x").status_code == 403
        assert "script-src 'self'" in other_site.get("/").headers["content-security-policy"]
        press(visitor, "Sign out")
        expect(heading(visitor, "Sign in")).to_be_visible()
        assert other_site.get("/v1/files").status_code == 401
    look(visitor, "sign-in")
    visitor.goto(link)
    look(visitor, "sign-in-spent", "This link no longer works")


def test_all_tabs_follow_the_owner(page, api, service):
    """The second tab shows a finished job, so it asks the service nothing by itself."""
    job_id = api.finish(api.enhance(api.upload(b"text", "private.wav")))["id"]
    (tab := page.context.new_page()).goto(f"/#/jobs/{job_id}")
    expect(heading(tab, "private.wav")).to_be_visible()
    press(page, "Sign out")
    expect(heading(tab, "Sign in")).to_be_visible()
    assert "private" not in tab.content()

    field(page, "Key").fill("unh_wrong")
    page.keyboard.press("Enter")
    expect(field(page, "Key")).to_have_accessible_description(re.compile("^This key is unknown"))
    other = service.new_owner()
    field(page, "Key").fill(other.key)
    page.keyboard.press("Enter")
    for each in (page, tab):
        expect(each.locator("#owner")).to_have_text(other.call("GET", "/v1/account")["owner"])
        expect(heading(each, "Clean your recordings")).to_be_visible()


def test_uploads_can_be_seen_and_deleted(page, api):
    follow(page, "Files")
    look(page, "files-empty", "You have no uploads")
    files = [api.upload(SHORT, name) for name in ("a.wav", "x" * 150 + ".wav", "fan.wav", "queued.wav")]
    corpus = api.call("POST", "/v1/corpora", 201, json={"name": "Workshop", "kind": "noise", "files": files[2:3]})["id"]
    api.enhance(files[3], pool="gpu")
    page.reload()
    look(page, "files", "128 kB in use")
    for name, cause in (("fan.wav", "The corpus “Workshop” holds"), ("queued.wav", "The job “queued.wav” is using")):
        press(page, f"Delete {name}")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    press(page, "Delete a.wav")
    expect(page.get_by_text("96.1 kB in use")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()

    api.call("DELETE", f"/v1/corpora/{corpus}", 204)
    press(page, "Delete all")
    expect(page.get_by_text("Kept 1 file in use")).to_be_visible()
    expect(page.get_by_role("listitem")).to_have_text([re.compile("queued.wav")])
    assert downloaded(page, "Download").path().read_bytes() == SHORT


def test_deleting_a_job_frees_its_storage_but_not_anothers(visitor, api):
    """The second job has a player, which is still fetching its sound."""
    shared, own = (api.upload(SHORT, name) for name in ("shared.wav", "own.wav"))
    jobs = [api.finish(api.enhance(*files, model="wiener"))["id"] for files in ([shared, own], [shared])]
    page = sign_in(visitor, api)
    for job_id, left in zip(jobs, (2 * len(SHORT), 0), strict=True):
        page.goto(f"/#/jobs/{job_id}")
        press(page, "Delete")
        expect(heading(page, "Jobs")).to_be_visible()
        assert api.call("GET", "/v1/account")["stored_bytes"] == left

    page.goto(f"/#/jobs/{jobs[0]}")
    look(page, "missing", "This job has been deleted")
    assert not RAW_ID.search(page.locator("body").inner_text())
