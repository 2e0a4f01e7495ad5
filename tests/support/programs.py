"""Programs that tests need. A missing one skips the test with the reason, and fails it under CI=true."""

import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = CHECKOUT / ".tools"
SAMPLES = CHECKOUT / "tests" / "samples"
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
    path = TOOLS / "node_modules" / ".bin" / name
    return path if path.exists() else missing(f"the pinned {name}")


def python39():
    path = TOOLS / "python3.9" / "bin" / "python3.9"
    return path if path.exists() else missing("Python 3.9")
