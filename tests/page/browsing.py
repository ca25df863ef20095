"""Using the page in Chromium. Set SCREENSHOTS to a folder to keep pictures of each view."""

import os
import re
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import signals
from tests.support.processes import wait_for

RAW_ID = re.compile("[0-9a-f]{32}")
SHORT = signals.wav_bytes(signals.noisy(seconds=1))
# Measures what the page sends to the speakers, in dB.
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
PLAY_AGAIN_AT_THE_END = (
    "const play = document.querySelector('.transport button'); if (play.innerText === 'Play') play.click()"
)
# The browser logs each request that is refused or cut, whether or not the page deals with it.
_DEALT_WITH = re.compile(r"Failed to load resource: (the server responded with a status of 4|net::ERR_)")


@contextmanager
def open_page(browser, url):
    """Any error in one of its tabs, or request to another host, fails the test."""
    context, errors = browser.new_context(base_url=url, viewport={"width": 1280, "height": 800}, locale="en-US"), []
    context.set_default_timeout(120_000)
    context.add_init_script(LISTENER)
    context.on("console", lambda m: m.type == "error" and not _DEALT_WITH.match(m.text) and errors.append(m.text))
    context.on("weberror", lambda error: errors.append(error.error.stack))
    context.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
    context.on("dialog", lambda dialog: errors.append(dialog.message) if dialog.type == "alert" else dialog.accept())
    try:
        yield context.new_page()
    finally:
        context.close()
        assert errors == []


def sign_in(page, api):
    assert page.request.post("/session", data={"secret": api.key}, headers={"X-Unhiss-Page": "1"}).ok
    page.goto("/")
    expect(heading(page, "Clean your recordings")).to_be_visible()
    return page


def look(page, name, text=None, part=None):
    """Checks that the view fits a phone and a desk, shows no raw id, and has no serious fault that axe can find."""
    if text:
        expect(page.get_by_text(text).first).to_be_visible()
    folder = os.environ.get("SCREENSHOTS")
    checked = [(375, "dark"), (1280, "light")]
    for width, scheme in product((375, 1280), ("dark", "light")) if folder else checked:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        if folder:
            page.screenshot(path=Path(folder, f"{name}-{width}-{scheme}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if (width, scheme) in checked:
            results = Axe().run(page, part)
            serious = [each for each in results.response["violations"] if each["impact"] in ("serious", "critical")]
            assert not serious, results.generate_report()
    assert not RAW_ID.search(page.locator("main").inner_text())


def heading(page, name):
    return page.get_by_role("heading", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def fact(page, term):
    return page.locator(".facts > div").filter(has=page.get_by_text(term, exact=True)).locator("dd")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def downloaded(page, link):
    with page.expect_download() as download:
        follow(page, link)
    return download.value


def choose_files(page, files):
    chosen = [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files.items()]
    page.locator("input[multiple]").first.set_input_files(chosen)


def add_files(page, files):
    choose_files(page, files)
    expect(page.get_by_text("Ready:")).to_be_visible()


def add_folder(page, folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    page.locator("input[webkitdirectory]").first.set_input_files(folder)
    expect(page.get_by_text("Ready:")).to_be_visible()


def use_model(page, name="wiener"):
    page.get_by_text("More options").click()
    field(page, "Model").select_option(label=name)


def shown_job(page):
    """The id of the job that the page goes to."""
    expect(page).to_have_url(re.compile(r"#/jobs/\w+$"))
    return page.url.rpartition("/")[2]


def wait_for_player(page):
    expect(page.locator(".transport")).to_be_visible()
    expect(page.locator(".busy")).to_be_hidden()


def hear(page, low, high):
    """Waits until what is played stays between these levels, which a fade only passes."""
    page.evaluate("window.since = null")
    stays = f"""() => {{
      {PLAY_AGAIN_AT_THE_END};
      const now = ear.context.currentTime;
      since = {low} < heard() && heard() < {high} ? (since ?? now) : null;
      return since !== null && now - since > 0.4;
    }}"""
    wait_for(lambda: page.evaluate(stays), 120, f"a level from {low} to {high} dB")
