import os
import subprocess
import sys

import platformdirs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tower.store import files, paths


@given(st.lists(st.binary(max_size=40).map(lambda it: it.replace(b"\n", b"") * 900)), st.booleans())
def test_lines_are_the_same_forwards_and_backwards_torn_or_not(scratch, lines, torn):
    path = scratch.write("lines", b"\n".join(lines) + b"\n" * (not torn))

    with files.open_regular(path) as file:
        backwards = list(files.lines_backwards(file, 2**30, longest=20_000))
        forwards = [line.removesuffix(b"\n") for line in files.lines(file, longest=20_000)]

    assert backwards[::-1] == list(filter(None, forwards)) == [it for it in lines if 0 < len(it) < 20_000]


def test_a_pipe_is_refused_and_not_waited_on(scratch):
    os.mkfifo(scratch.project / "pipe")

    with pytest.raises(OSError, match="not a regular file"):
        files.read_text(scratch.project / "pipe")


def test_a_skim_that_runs_out_of_time_still_gives_the_start_and_the_end(scratch, monkeypatch):
    monkeypatch.setattr(files, "_SKIM_FOR", -1)
    monkeypatch.setattr(files, "_SKIMMED_END", 5)

    assert list(files.skim(str(scratch.write("long", "first\nmiddle\nlast\n")))) == [b"first\n", b"last\n"]


@pytest.mark.parametrize("xdg", [False, True])
def test_the_data_and_cache_folders_are_the_platforms(scratch, monkeypatch, xdg):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME") if xdg else ():
        monkeypatch.setenv(name, str(scratch.root / name))

    assert paths.data_dir() == platformdirs.user_data_dir("tower")
    assert paths.cache_dir() == platformdirs.user_cache_dir("tower")


def test_processes_with_different_tmpdirs_resolve_the_same_state_file(scratch):
    """The one test without TOWER_STATE_DIR. It writes nothing."""
    env = {name: value for name, value in os.environ.items() if name != "TOWER_STATE_DIR"}
    argv = [sys.executable, "-c", "from tower.store import state; print(state.path())"]

    seen = {
        subprocess.check_output(argv, env=env | {"TMPDIR": str(it)}, text=True)
        for it in (scratch.home, scratch.bin)
    }

    assert seen == {f"/tmp/tower-{os.getuid()}/state.json\n"}
