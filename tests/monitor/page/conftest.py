import os
import subprocess
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import programs
from tests.support.scratch import TOWER

expect.set_options(timeout=60_000)


class RunningServer(NamedTuple):
    process: subprocess.Popen
    address: str
    port: int


@pytest.fixture
def serve(scratch):
    """A function that starts `tower serve`, which ends with the test."""

    def start(port=0):
        process = scratch.start(TOWER, "serve", "--port", port)
        address = process.stdout.readline().removeprefix("Tower is at ").strip()
        return RunningServer(process, address, urlsplit(address).port)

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

    def check_console_message(message):
        # Some tests stop the server or ask it for something that does not exist.
        if "Failed to load resource" not in message.text:
            faults.append(message.text)

    def check_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", check_console_message)
        tab.on("request", check_request)
        yield tab
    assert faults == []
