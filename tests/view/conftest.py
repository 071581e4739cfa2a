"""A headless Chromium, and Graphviz for every test here."""

import os
import shutil
from pathlib import Path

import pytest

from tests.conftest import _optional

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session", autouse=True)
def pygraphviz():
    return _optional("pygraphviz")


@pytest.fixture(scope="module")
def browser():
    api, chromium = _optional("playwright.sync_api"), shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a history's page or a file, and fails the test on any error, dialog or request."""
    page, trouble = browser.new_page(offline=True), []
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith("file:") or trouble.append(r.url))

    def visit(history):
        path = history if isinstance(history, Path) else history.view(tmp_path / "page.html")
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert trouble == []
