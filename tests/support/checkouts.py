"""A small project with a bug, for whole runs of the loop."""

import os
from pathlib import Path

BUGGY = "echo 5\n"
FIXED = "echo 6\n"
TEST = 'test "$(sh app.sh)" = 6\n'


def commit_all(scratch, message="More"):
    scratch.git("add", "--all")
    scratch.git("commit", "-qm", message)


def add_bug_and_test(scratch):
    """Commit `app.sh`, and `tests/test.sh`, which fails until `app.sh` is `FIXED`."""
    scratch.write("app.sh", BUGGY)
    scratch.write("tests/test.sh", TEST)
    commit_all(scratch, "Add the app")


def add_submodule(scratch, name):
    origin = str(scratch.root / "library")
    scratch.git("init", "-q", origin)
    scratch.write(Path(origin, "library.sh"), "true\n")
    scratch.git("-C", origin, "add", "--all")
    scratch.git("-C", origin, "commit", "-qm", "Start the library")
    scratch.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", origin, name)
    commit_all(scratch, "Add the library")


def contents(folder):
    """Return the bytes and the mode of every file in a checkout, and of its index."""
    found = {".git/index": (folder / ".git/index").read_bytes()}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in names):
            found[str(path.relative_to(folder))] = (path.read_bytes(), path.stat().st_mode)
    return found
