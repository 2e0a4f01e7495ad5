"""Run a release, and keep what it writes and prints in tests/samples/releases/NAME.

    .tools/venv-3.11/bin/python -m tests.compatibility.record NAME

NAME is a tag or a commit. It is installed as a clone and as a wheel, with the dependencies that `tests/run`
keeps in .tools/. It runs in scratch homes with a fake client, so it needs no network and no account.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.compatibility import interface, releases, setups
from tests.support import programs
from tests.support.scratch import Scratch


def main(name):
    release = releases.Release(name)
    with tempfile.TemporaryDirectory(prefix="tower-release-") as folder:
        checkout = Path(folder).resolve()
        archive = subprocess.check_output(["git", "archive", name], cwd=programs.CHECKOUT)
        subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)
        clone = releases.Program(checkout, checkout / ".venv")
        clone.install("--editable")
        wheel = releases.Program(checkout, checkout / ".wheel")
        wheel.install()

        shutil.rmtree(release.folder, ignore_errors=True)
        for setup in (setups.wrapped, setups.fresh, setups.project, setups.used):
            record_files(release, setup.__name__, setup, clone)
        record_files(release, "wheel", setups.fresh, wheel)
        shutil.copy(checkout / "settings.example.json", release.folder)
        record_interface(release, clone)
    check_for_paths(release)


@contextmanager
def new_user():
    """Give a scratch user, with an environment built from nothing, as the tests' fixture does."""
    folder = tempfile.TemporaryDirectory(prefix="tw-", dir="/tmp")
    with folder, pytest.MonkeyPatch.context() as monkeypatch:
        scratch = Scratch(Path(folder.name).resolve())
        for name in list(os.environ):
            monkeypatch.delenv(name)
        for name, value in scratch.environment().items():
            monkeypatch.setenv(name, value)
        releases.use_linux_folders(scratch, monkeypatch)
        monkeypatch.chdir(scratch.project)
        with scratch.stack:
            yield scratch


def record_files(release, name, setup, program):
    with new_user() as scratch:
        setup(scratch, program.tower)
        release.save(name, scratch, program)


def record_interface(release, program):
    with new_user() as scratch:
        release.write("flags", interface.flags(scratch, program.tower))
        release.write("settings-keys", interface.settings_keys(scratch, program.tower))

    with new_user() as scratch:
        release.restore("used", scratch, program)
        interface.fill_empty_lists(scratch)
        printed = {name: interface.document(scratch, program.tower, name) for name in interface.JSON_COMMANDS}
        release.write("json-fields", fields_of(printed))
        page = interface.Page(scratch, program.tower)
        release.write("page-fields", fields_of(page.documents()))
        release.write("page-statuses", page.statuses())

    statuses = {}
    for name, case in interface.CASES.items():
        with new_user() as scratch:
            statuses[name] = interface.exit_status(scratch, program, release, case)
    release.write("exit-statuses", statuses)


def fields_of(documents):
    return {
        name: interface.without_implied_paths(interface.fields(document))
        for name, document in documents.items()
    }


def check_for_paths(release):
    """Exit if a path of the recording has escaped the placeholders."""
    traces = ("/tmp/tw-", "-tmp-tw-", "tower-release-", str(programs.CHECKOUT), sys.base_prefix)
    for path in release.folder.rglob("*"):
        if not path.is_file():
            continue
        name_and_text = f"{path.relative_to(release.folder)}\n{path.read_text()}"
        if any(trace in name_and_text for trace in traces):
            sys.exit(f"{path} holds a real path. Add a placeholder for it in releases.py.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
