from itertools import takewhile

import pytest

from tests.support.agy import FakeAgy
from tests.support.scratch import TOWER
from tests.support.tmux import Terminal
from tests.support.usage import record


@pytest.fixture
def slow_agy(scratch):
    record(five_hour=(62, 3600))
    agy = FakeAgy(scratch)
    agy.hold()
    return agy


def test_on_a_terminal_a_slow_lookup_shows_progress_beside_the_other_rows(scratch, slow_agy):
    terminal = Terminal(scratch, [TOWER])
    terminal.wait_for("Asking agy")
    terminal.wait_for("62%")

    slow_agy.release()

    terminal.wait_for("exit 0")
    screen = terminal.screen()
    assert "25%" in screen and screen.count("62%") == 1 and "sking" not in screen


def test_in_a_pipe_the_ready_rows_come_first_and_only_once(scratch, slow_agy):
    tower = scratch.start(TOWER)
    early = "".join(takewhile(lambda line: "Asking agy" not in line, tower.stdout))

    slow_agy.release()

    late = tower.stdout.read()
    assert "62%" in early and "62%" not in late and "25%" in late


def test_watch_follows_new_readings(scratch):
    terminal = Terminal(scratch, [TOWER, "usage", "--watch"])
    terminal.wait_for("no reading yet")

    record(five_hour=(71, 3600))

    terminal.wait_for("71%")


@pytest.mark.parametrize("columns", [40, 72, 80])
def test_the_table_fits_a_narrow_terminal_with_nothing_cut_off(scratch, columns):
    record(five_hour=(62, 3600), seven_day=(100, 90000), ago=33 * 60)

    table = scratch.tower(env={"COLUMNS": str(columns)}).stdout

    assert max(map(len, table.splitlines())) <= columns
    assert "62%" in table and "100%" in table and "stale (33 min old)" in table and "…" not in table
