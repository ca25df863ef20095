"""One service and one Chromium for the page's tests. Each test has an owner of its own."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.page.browsing import open_page, sign_in
from tests.support.processes import program
from tests.support.service import Service

expect.set_options(timeout=120_000)


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("page"), workers=1) as running:
        yield running


@pytest.fixture
def api(service):
    with service.new_owner() as caller:
        yield caller


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-background-networking"])


@pytest.fixture
def visitor(browser, service):
    """A page that has not signed in."""
    with open_page(browser, service.url) as page:
        yield page


@pytest.fixture
def page(visitor, api):
    return sign_in(visitor, api)
