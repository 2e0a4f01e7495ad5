import os

import pytest
from freezegun import freeze_time
from hypothesis import given
from hypothesis import strategies as st

from tower.store import files

LONGEST = 20_000
# From empty to nearly twice `LONGEST`, so that lines also cross the blocks in which a file is read.
LINES = st.binary(max_size=40).map(lambda seed: seed.replace(b"\n", b"") * 900)


@given(lines=st.lists(LINES), ending=st.sampled_from([b"\n", b""]))
def test_lines_are_the_same_forwards_and_backwards(scratch, lines, ending):
    path = scratch.write("lines", b"\n".join(lines) + ending)
    expected = [line for line in lines if 0 < len(line) < LONGEST]

    with files.open_regular(path) as file:
        backwards = list(files.lines_backwards(file, cap=2**30, longest=LONGEST))
        forwards = [line.removesuffix(b"\n") for line in files.lines(file, longest=LONGEST)]

    assert list(reversed(backwards)) == expected
    assert [line for line in forwards if line] == expected


def test_a_line_that_the_cap_cuts_is_left_out(scratch):
    path = scratch.write("lines", "first\nsecond\nlast\n")

    with files.open_regular(path) as file:
        assert list(files.lines_backwards(file, cap=len("ond\nlast\n"))) == [b"last"]


def test_a_pipe_is_refused_and_not_waited_on(scratch):
    os.mkfifo(scratch.project / "pipe")

    with pytest.raises(OSError, match="not a regular file"):
        files.read_text(scratch.project / "pipe")


def test_a_skim_that_runs_out_of_time_still_gives_the_start_and_the_end(scratch, monkeypatch):
    monkeypatch.setattr(files, "_SKIMMED_TAIL_BYTES", len("last\n"))
    path = scratch.write("long", "first\nmiddle\nlast\n")

    with freeze_time() as clock:
        lines = files.skim(str(path))
        first = next(lines)
        clock.tick(3)
        rest = list(lines)

    assert [first, *rest] == [b"first\n", b"last\n"]


def test_a_line_appended_after_an_unfinished_one_starts_on_its_own_line(scratch):
    path = scratch.write("log", "unfini")

    files.append(path, "next")

    assert path.read_text() == "unfini\nnext\n"
