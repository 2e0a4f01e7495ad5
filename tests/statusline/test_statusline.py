"""What the statusline shows and records, through its real executable."""

import json
import re
import time

import pytest

from tests.support import programs
from tests.support.hooks import HOUR, Session, sample, stored
from tower.clients import wiring
from tower.core import times
from tower.core.quota import Account, Figure
from tower.store import state


def store_reading(percent, *, age, resets_at):
    """Replace what is known of the account by one 5-hour reading."""
    account = Account("claude", "default")
    with state.editing(time.time()) as shared:
        shared.forget(account)
        shared.accept(account, {"five_hour": Figure(percent, resets_at)}, time.time() - age)


def test_the_line_has_the_model_the_context_against_the_compaction_point_and_both_windows(session):
    assert re.fullmatch(
        r"Opus 5.5 · context 72% \(324k/450k\) · 5-hour 62% \(resets in 59m\) "
        r"· weekly 41% \(resets in 3d0h\)",
        session.status(62.5, 41, context=324_000),
    )


@pytest.mark.parametrize(
    "path", sorted((programs.SAMPLES / "statusline").iterdir()), ids=lambda path: path.stem
)
def test_every_real_payload_gives_a_line_with_no_invented_zero(session, scratch, path):
    line = session.statusline(path.read_text())

    assert "5-hour" in line
    assert " 0%" not in line
    assert not (scratch.state / "faults.log").exists()


@pytest.mark.parametrize("columns", [5, 20, 40, 60, 80, 120])
def test_the_line_fits_the_terminal_and_keeps_the_5_hour_window(session, columns):
    line = session.status(62, 41, context=324_000, env={"COLUMNS": str(columns)})

    assert 0 < len(line) <= columns
    if columns >= 20:
        assert "62%" in line


def test_each_level_has_its_own_colour(session):
    lines = [session.status(used, env={"NO_COLOR": ""}) for used in (59, 60, 85, 95)]

    colours = {re.search(r"\x1b\[([\d;]+)m5-hour", line)[1] for line in lines}
    assert len(colours) == 4


def test_a_models_name_cannot_control_the_terminal(session):
    assert "\x1b" not in session.status(5, model={"display_name": "\x1b]0;x\x07"})


def test_an_old_reading_shows_its_age(session):
    store_reading(40, age=45 * times.MINUTE, resets_at=session.reset)

    assert "45m old" in session.status()


def test_a_steady_climb_gets_a_forecast_in_the_line_and_in_the_notice(session):
    store_reading(60, age=10 * times.MINUTE, resets_at=session.reset)
    account = Account("claude", "default")
    with state.editing(time.time()) as shared:
        shared.accept(account, {"five_hour": Figure(70, session.reset)}, time.time() - 5 * times.MINUTE)

    assert "at this pace, full by" in session.status(80)
    assert "at this pace, full by" in session.prompt()


@pytest.mark.parametrize("used", [1776950400, -3, float("nan"), True, "62"])
def test_a_figure_that_makes_no_sense_is_unknown(session, used):
    assert "5-hour UNKNOWN" in session.status(used)
    assert session.prompt() == ""


@pytest.mark.parametrize(
    "stdin", ["", '{"rate_limits": {"five_hour": null}}', "{}", '{"rate_limits": {"five_h']
)
def test_with_nothing_usable_a_line_still_prints_and_readings_stay(session, scratch, stdin):
    session.status(62)
    before = stored(scratch)

    assert "5-hour 62%" in session.statusline(stdin)
    assert stored(scratch) == before


def test_a_reset_given_as_iso_text_is_read(session, scratch):
    session.status((62, "2100-01-01T01:00:00.5+01:00"))

    assert times.parse(stored(scratch)["resets_at"]) == 4_102_444_800.5


def test_an_idle_session_neither_lowers_a_figure_nor_makes_it_look_newer(session, scratch):
    session.status(20, 20)
    store_reading(80, age=600, resets_at=session.reset)
    Session(scratch, "busy").status(None, 70)
    five_hour_before = stored(scratch)
    weekly_before = stored(scratch, "seven_day")

    assert "5-hour 80%" in session.status(20, 20, replied=False)
    assert "weekly 70%" in session.status(None, 20, replied=False)
    assert stored(scratch) == five_hour_before
    assert stored(scratch, "seven_day") == weekly_before


def test_a_new_reply_is_accepted_when_the_vendor_resets_early(session, scratch):
    session.status(None, 50)
    Session(scratch, "other").status(None, 100)

    assert "weekly 2%" in session.status(None, 2)


def test_a_reading_past_its_reset_is_unknown(session, scratch):
    store_reading(100, age=20 * HOUR, resets_at=time.time() - 19 * HOUR)

    assert "5-hour UNKNOWN" in session.status()
    assert session.prompt() == ""
    assert "has reset" in scratch.tower("usage").stdout


def test_each_config_folder_is_an_account_of_its_own(session, scratch):
    work = Session(scratch, "work", {"CLAUDE_CONFIG_DIR": str(scratch.home / "work")})
    work.status(95)
    session.status(5)

    assert "95%" in work.prompt()
    assert session.prompt() == ""


@pytest.mark.parametrize("stdin", [json.dumps(sample("statusline/api-key.json")).encode(), b"\xff not JSON"])
def test_a_wrapped_statusline_gets_the_same_input_and_alone_prints(scratch, stdin):
    command = wiring.statusline_command(wiring.this_installation(), 'cat; echo " it\'s mine"')

    assert scratch.run("sh", "-c", command, input=stdin).stdout == stdin + b" it's mine\n"
    assert (scratch.state / "statusline.ran").exists()


@pytest.mark.parametrize(("idle_pid", "busy_pid"), [("", ""), ("1", "2")])
def test_two_terminals_on_one_session_do_not_take_each_others_repeats_for_news(scratch, idle_pid, busy_pid):
    idle = Session(scratch, env={"CLAUDE_PID": idle_pid})
    busy = Session(scratch, env={"CLAUDE_PID": busy_pid})
    idle.status(50)
    busy.api_ms = 9
    busy.status(96)
    store_reading(97, age=0, resets_at=busy.reset)

    for terminal, used in ((idle, 50), (busy, 96), (idle, 50)):
        assert "97%" in terminal.status(used, replied=False)
