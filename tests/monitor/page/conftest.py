import os
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import programs
from tests.support.scratch import TOWER

expect.set_options(timeout=60_000)


class Served(NamedTuple):
    process: object
    address: str
    port: int


@pytest.fixture
def serve(scratch):
    def start(port=0):
        process = scratch.start(TOWER, "serve", "--port", port)
        address = process.stdout.readline().split()[-1]
        return Served(process, address, urlsplit(address).port)

    return start


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium = programs.system("chromium")
    env = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": os.defpath, "TZ": "UTC"}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, env=env)


@pytest.fixture
def page(browser):
    """A tab in which a script error, a breach of the content policy or a foreign request fails the test."""
    faults = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda it: "Failed to load resource" in it.text or faults.append(it.text))
        tab.on("request", lambda it: it.url.startswith("http://127.0.0.1:") or faults.append(it.url))
        yield tab
    assert faults == []
