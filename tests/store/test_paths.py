import os
import subprocess
import sys

import platformdirs
import pytest

from tower.store import paths


@pytest.mark.parametrize("variables", [[], ["XDG_DATA_HOME", "XDG_CACHE_HOME"]])
def test_the_data_and_cache_folders_are_those_of_platformdirs(scratch, monkeypatch, variables):
    for name in variables:
        monkeypatch.setenv(name, str(scratch.root / name))

    assert paths.data_dir() == platformdirs.user_data_dir("tower")
    assert paths.cache_dir() == platformdirs.user_cache_dir("tower")


def test_the_state_file_does_not_depend_on_tmpdir(scratch):
    """This is the one test that runs without TOWER_STATE_DIR. It writes nothing."""
    environment = dict(os.environ, TMPDIR=str(scratch.home))
    del environment["TOWER_STATE_DIR"]
    argv = [sys.executable, "-c", "from tower.store import state; print(state.path())"]

    printed = subprocess.check_output(argv, env=environment, text=True)

    assert printed == f"/tmp/tower-{os.getuid()}/state.json\n"


def make_state_folder_with(problem, scratch):
    """Create a state folder that Tower must not use, and return the folder in which files would land."""
    if problem == "is a link":
        target = scratch.root / "elsewhere"
        target.mkdir()
        scratch.state.symlink_to(target)
        return target
    scratch.state.mkdir()
    if problem == "is not writable":
        scratch.state.chmod(0o500)
    elif os.getuid() == 0:
        os.chown(scratch.state, uid=12345, gid=-1)
    else:
        pytest.skip("only root can give a folder away")
    return scratch.state


@pytest.mark.parametrize("problem", ["is a link", "is not writable", "belongs to another user"])
def test_tower_works_without_an_unsafe_state_folder_and_says_why(session, scratch, problem):
    folder = make_state_folder_with(problem, scratch)
    scratch.write(".tower/rules.md", "Never force-push.")

    assert "5-hour 62%" in session.status(62)
    assert "Never force-push." in session.fire("SessionStart", source="startup")

    (message,) = session.shown
    assert problem in message
    assert not list(folder.iterdir())
    assert problem in scratch.tower("doctor").stdout
