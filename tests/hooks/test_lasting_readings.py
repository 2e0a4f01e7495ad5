"""Readings through reboots, slow replies, changes of login and crowds of sessions."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import usage
from tests.support.hooks import HOUR, Session, stored
from tests.support.logins import claude_profile
from tests.support.scratch import eventually
from tower.clients.claude import home
from tower.core import merge
from tower.core.quota import Figure, Reading, Refusal
from tower.standin.script import Reply
from tower.store import faults, refusals, sessions


def usage_report(scratch):
    """Return what `tower usage` says of the Claude account."""
    return usage.account(scratch, "claude")


def test_after_a_reboot_the_last_figure_shows_with_its_age(scratch):
    usage.record(ago=HOUR, five_hour=(96, HOUR))

    shutil.rmtree(scratch.state)

    window = usage_report(scratch)["windows"][0]
    assert window["used_percent"] == 96
    assert window["age_seconds"] >= HOUR


def test_after_a_reboot_a_new_figure_does_not_lose_the_others(session, scratch):
    session.status(50, 96)
    shutil.rmtree(scratch.state)

    session.status(51)

    assert stored(scratch, "seven_day")["used_percent"] == 96


def test_a_slow_reply_does_not_lower_a_newer_reading(claude, scratch):
    reset = int(time.time()) + HOUR
    api = claude.serve([Reply("Slow.", five_hour=(93, reset), delay=60)])
    claude.install()
    terminal = claude.interactive()
    terminal.type("work")
    eventually(lambda: api.of("main"))
    time.sleep(1)

    Session(scratch, "other").status((97, reset))
    api.closing.set()  # This ends the delay.

    terminal.wait_for("(20k/450k)")
    assert stored(scratch)["used_percent"] == 97


@pytest.mark.parametrize(
    ("older", "expected"), [(40, 50), (52, 52), (97, 50)], ids=["lower", "higher", "before a reset"]
)
def test_an_older_figure_can_only_raise_a_reading_a_little(older, expected):
    readings = {"five_hour": Reading(50, 9000, seen_at=1000)}

    merged = merge.accept(readings, {"five_hour": Figure(older, 9000)}, asked_at=990)

    assert merged == {"five_hour": Reading(expected, 9000, seen_at=1000)}


@pytest.mark.parametrize("other_login", [("sam", "org"), ("jo", "another org")])
def test_another_login_is_unknown_until_its_own_reading(session, scratch, other_login):
    claude_profile(scratch, "jo")
    session.status(98)
    refusals.add(home.account(), Refusal("seven_day_opus", session.reset, time.time(), "opus"), time.time())

    claude_profile(scratch, *other_login)

    assert "5-hour UNKNOWN" in session.status(98, replied=False)
    assert Session(scratch, "new").prompt() == ""
    assert usage.percents(usage_report(scratch))["five_hour"] is None
    assert usage_report(scratch)["refusals"] == []


def test_a_login_that_returns_finds_its_own_readings(session, scratch):
    claude_profile(scratch, "jo")
    session.status(98)
    claude_profile(scratch, "sam")
    session.status(5)

    claude_profile(scratch, "jo")

    assert "5-hour 98%" in Session(scratch, "new").prompt()


def test_one_login_in_two_folders_has_one_set_of_readings(session, scratch):
    claude_profile(scratch, "jo")
    scratch.write(scratch.root / "work" / ".claude.json", (scratch.home / ".claude.json").read_text())

    session.status(98)

    elsewhere = Session(scratch, "two", env={"CLAUDE_CONFIG_DIR": str(scratch.root / "work")})
    assert "5-hour 98%" in elsewhere.prompt()


@pytest.mark.parametrize("profile", ["", "{", '{"oauthAccount": ', '{"oauthAccount": 5}', b"\xff\xfe\0"])
def test_a_profile_that_makes_no_sense_names_no_login(session, scratch, profile):
    scratch.write(scratch.home / ".claude.json", profile)

    assert "5-hour 62%" in session.status(62)
    assert faults.logged() == []


def test_200_sessions_and_subagents_are_each_told_once(session, scratch):
    session.status(87)
    crowd = [Session(scratch, f"s{number}") for number in range(200)]

    def run_tools(number):
        is_subagent = number % 2 == 1
        fields = {"agent_id": "a"} if is_subagent else {}
        return crowd[number].tools(1000, **fields)

    with ThreadPoolExecutor(8) as pool:
        first_answers = list(pool.map(run_tools, range(200)))
        second_answers = list(pool.map(run_tools, range(200)))

    assert all("87%" in answer for answer in first_answers)
    assert set(second_answers) == {""}


def test_an_idle_sessions_old_figure_is_not_accepted_among_hundreds(session, scratch):
    session.status(97)
    usage.record(five_hour=(3, HOUR), ago=-1)
    for number in range(300):
        with sessions.editing(f"s{number}", "", time.time()) as state:
            state.context_rank = 1

    assert "5-hour 3%" in session.status(97, replied=False)


def test_a_folder_in_place_of_the_state_file_costs_only_the_readings(session, scratch):
    scratch.write(".tower/rules.md", "Never force-push.")
    (scratch.state / "state.json").mkdir(parents=True)

    assert "Never force-push." in session.compact()
    assert "URGENT" in session.tools(330_000)
    assert "5-hour 62%" in session.status(62)
    assert "state.json is not a file" in scratch.tower("doctor").stdout
    assert "state.json is not a file" in usage_report(scratch)["notes"][0]


def test_a_file_in_place_of_the_sessions_folder_does_not_cost_the_rules(session, scratch):
    scratch.write(".tower/rules.md", "Never force-push.")
    scratch.write(scratch.state / sessions.FOLDER, "")

    assert "Never force-push." in session.fire("SessionStart", source="compact")
    assert "5-hour 62%" in session.status(62)
