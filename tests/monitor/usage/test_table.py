"""The usage table: how it looks, and when it is drawn."""

import re

import pytest

from tests.support.agy import FakeAgy
from tests.support.logins import claude_profile
from tests.support.scratch import TOWER
from tests.support.tmux import Terminal
from tests.support.usage import drawn_table, record
from tower.clients.claude import home
from tower.core.times import DAY, HOUR, MINUTE
from tower.store import config

CLAUDE_THAT_WAITS = """\
import os, time
while not os.path.exists({release_file!r}):
    time.sleep(0.02)
"""


@pytest.fixture
def slow_agy(scratch):
    """An agy that answers 25% once it is released. Claude is already known to be at 62%."""
    record(five_hour=(62, HOUR))
    agy = FakeAgy(scratch)
    agy.hold()
    return agy


def read_until(process, marker):
    """Return what the process prints before the line that has `marker`."""
    output = ""
    for line in process.stdout:
        if marker in line:
            return output
        output += line
    pytest.fail(f"{marker!r} was never printed:\n{output}")


def test_with_nothing_known_every_provider_is_unknown_and_a_note_gives_advice(scratch):
    process = scratch.tower()

    assert process.stderr == ""
    assert process.returncode == 0
    for title in ("Claude", "Codex", "agy"):
        assert re.search(rf"^{title} +UNKNOWN +UNKNOWN +UNKNOWN", process.stdout, re.MULTILINE)
    assert "%" not in process.stdout
    assert "tower install" in process.stdout


def test_a_reading_shows_as_a_bar_above_its_countdown():
    record(five_hour=(62.9, 2 * HOUR))

    assert re.search(r"█{12}░{8} +62% +UNKNOWN *\n.*resets in ", drawn_table())


def test_a_models_own_window_has_a_row_that_says_it_is_for_that_model_only():
    record(five_hour=(12, HOUR), seven_day=(23, DAY), **{"seven_day:fable": (97, DAY)})

    assert re.search(r"shared with all models +█+░ +97% *\nfable only", drawn_table("claude"))


@pytest.mark.parametrize("columns", [40, 72, 80])
def test_the_table_fits_a_narrow_terminal_with_nothing_cut_off(scratch, columns):
    record(five_hour=(62, HOUR), seven_day=(100, DAY), **{"seven_day:fable": (97, DAY)}, ago=33 * MINUTE)

    table = scratch.tower(env={"COLUMNS": str(columns)}).stdout

    assert max(len(line) for line in table.splitlines()) <= columns
    for text in ("62%", "100%", "97%", "stale (33 min old)"):
        assert text in table
    assert "…" not in table


def test_on_a_terminal_a_slow_lookup_shows_progress_beside_the_other_rows(scratch, slow_agy):
    terminal = Terminal(scratch, [TOWER])
    terminal.wait_for("Asking agy")
    terminal.wait_for("62%")

    slow_agy.release()

    terminal.wait_for("exit 0")
    screen = terminal.screen()
    assert "25%" in screen
    assert screen.count("62%") == 1
    assert "asking" not in screen.lower()


def test_in_a_pipe_the_ready_rows_come_first_and_only_once(scratch, slow_agy):
    tower = scratch.start(TOWER)
    early_output = read_until(tower, "Asking agy")

    slow_agy.release()

    late_output = tower.stdout.read()
    assert "62%" in early_output
    assert "62%" not in late_output
    assert "25%" in late_output


def test_in_a_pipe_a_slow_account_keeps_its_main_row_when_a_models_row_is_ready(scratch):
    claude_profile(scratch, "jo")
    record(home.account(), five_hour=(12, HOUR), **{"seven_day:fable": (97, DAY)})
    config.write(config.user_file(), "claude.plan", "Max")  # So the model's row awaits no plan.
    release_file = scratch.root / "release"
    scratch.fake("claude", CLAUDE_THAT_WAITS.format(release_file=str(release_file)))
    tower = scratch.start(TOWER)
    output = read_until(tower, "Asking Claude")

    release_file.touch()

    output += tower.stdout.read()
    assert output.count("12%") == 1
    assert output.count("97%") == 1


def test_watch_follows_new_readings(scratch):
    terminal = Terminal(scratch, [TOWER, "usage", "--watch"])
    terminal.wait_for("no reading yet")

    record(five_hour=(71, HOUR))

    terminal.wait_for("71%")
