"""Programs that tests need. A missing one skips the test with the reason, and fails it under CI=true."""

import json
import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = CHECKOUT / ".tools"
SAMPLES = CHECKOUT / "tests" / "samples"
OTHER_PYTHONS = ("python3.9", "python3.14", "pypy3")  # The extremes that the hot path has to run on.
OUTSIDE = dict(os.environ)  # The environment as it was before any fixture emptied it.


def missing(what):
    """Skip the test, or under CI fail it. This never returns."""
    reason = f"{what} is missing; tests/run installs it or says how to"
    if OUTSIDE.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def system(name):
    """Return the path of a system program such as tmux. Never use this for a client."""
    path = shutil.which(name, path=OUTSIDE.get("PATH"))
    if path is None:
        missing(name)
    return Path(path)


def pinned(name):
    """Return the path of the client that tests/run installed from npm."""
    if "TOWER_TEST_CLIENTS" not in OUTSIDE:
        missing(f"the pinned {name}")
    path = Path(OUTSIDE["TOWER_TEST_CLIENTS"]) / "node_modules" / ".bin" / name
    if not path.exists():
        missing(f"the pinned {name}")
    return path


def pinned_version(package):
    """Return the version of an npm package that tests/run installed, as a tuple of numbers."""
    manifest = Path(OUTSIDE["TOWER_TEST_CLIENTS"]) / "node_modules" / package / "package.json"
    version = json.loads(manifest.read_text())["version"]
    release, _, _ = version.partition("-")
    return tuple(int(number) for number in release.split("."))


def claude_has_auto_window():
    """Return whether the pinned Claude Code compacts at 367,000 when no window is set, and not at 967,000."""
    return pinned_version("@anthropic-ai/claude-code") > (2, 1, 328)


def other_python(name):
    """Return the path of one of OTHER_PYTHONS."""
    path = TOOLS / name / "bin" / name
    if not path.exists():
        missing(name)
    return path
