"""Programs that tests need. A missing one skips the test with the reason, and fails it under CI=true."""

import json
import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = CHECKOUT / ".tools"
SAMPLES = CHECKOUT / "tests" / "samples"
OTHER_PYTHONS = ("python3.9", "python3.14", "pypy3")  # The ends of what the hot path has to run on.
OUTSIDE = dict(os.environ)  # As it was before any fixture emptied it.


def missing(what):
    reason = f"{what} is missing; tests/run installs it or says how to"
    if OUTSIDE.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def system(name):
    """A system program such as tmux. Never use this for an agent client."""
    return Path(shutil.which(name, path=OUTSIDE.get("PATH")) or missing(name))


def pinned(name):
    """The client that tests/run installed from npm."""
    if "TOWER_TEST_CLIENTS" not in OUTSIDE:
        missing(f"the pinned {name}")
    path = Path(OUTSIDE["TOWER_TEST_CLIENTS"]) / "node_modules" / ".bin" / name
    return path if path.exists() else missing(f"the pinned {name}")


def pinned_version(package):
    """The version of an npm package that tests/run installed, as a tuple of numbers."""
    manifest = Path(OUTSIDE["TOWER_TEST_CLIENTS"]) / "node_modules" / package / "package.json"
    return tuple(map(int, json.loads(manifest.read_text())["version"].split("-")[0].split(".")))


def claude_has_auto_window():
    """Whether the pinned Claude Code compacts at 367,000 when no window is set, and not at 967,000."""
    return pinned_version("@anthropic-ai/claude-code") > (2, 1, 328)


def other_python(name):
    """One of OTHER_PYTHONS."""
    path = TOOLS / name / "bin" / name
    return path if path.exists() else missing(name)
