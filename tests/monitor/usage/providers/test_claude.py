import re
import time

import pytest

from tests.support.logins import claude_login
from tests.support.usage import CLAUDE, account, accounts, percents, record
from tower.core.quota import Account, Refusal
from tower.store import config, refusals

HOUR = 3600


def refuse(limit, model=None, ago=0):
    now = int(time.time())
    refusals.revise(CLAUDE, lambda _: [Refusal(limit, now + 2 * HOUR, now - ago, model)], now)


def test_with_nothing_known_every_provider_says_unknown_and_what_would_fill_it(scratch):
    done = scratch.tower()

    assert (done.returncode, done.stderr) == (0, "")
    for title in ("Claude", "Codex", "agy"):
        assert re.search(rf"^{title} +UNKNOWN +UNKNOWN +UNKNOWN", done.stdout, re.MULTILINE)
    assert "%" not in done.stdout
    assert "tower install" in done.stdout


def test_a_reading_shows_as_a_bar_with_its_countdown(scratch):
    record(five_hour=(62.9, HOUR + 750))

    assert re.search(r"█{12}░{8} +62% +UNKNOWN *\n.*resets in 1h1[012]m", scratch.tower("usage").stdout)


def test_the_json_has_both_windows_and_null_for_unknown(scratch):
    record(five_hour=(62, HOUR), ago=12)

    claude = accounts(scratch)[0]

    known, unknown = claude["windows"]
    assert (
        claude.items()
        >= {"provider": "claude", "account": "default", "plan": None, "plan_source": None}.items()
    )
    assert known.items() >= {"name": "five_hour", "pool": None, "used_percent": 62.0, "stale": False}.items()
    assert 12 <= known["age_seconds"] < 100 and 0 < known["resets_at"] - time.time() <= HOUR
    nulls = dict.fromkeys(["pool", "used_percent", "resets_at", "age_seconds"])
    assert unknown.items() >= {"name": "seven_day", "stale": False, **nulls}.items()


def test_an_old_reading_shows_its_age(scratch):
    record(five_hour=(40, HOUR), ago=33 * 60)
    record(seven_day=(40, HOUR), ago=28 * 60)

    assert re.findall(r"stale \(.*?\)", scratch.tower().stdout) == ["stale (33 min old)"]
    assert [it["stale"] for it in account(scratch, "claude")["windows"]] == [True, False]


def test_a_reading_past_its_reset_is_unknown(scratch):
    record(five_hour=(100, -19 * HOUR), ago=20 * HOUR)

    table = scratch.tower().stdout

    assert "window has reset" in table and "100%" not in table
    assert percents(account(scratch, "claude"))["five_hour"] is None


def test_a_forecast_needs_a_pace_and_can_be_turned_off(scratch):
    record(five_hour=(40, 3 * HOUR), ago=1200)
    record(five_hour=(50, 3 * HOUR), ago=600)
    assert "at this pace" not in scratch.tower().stdout

    record(five_hour=(60, 3 * HOUR))
    assert re.search(r"at this pace, full by \d\d:\d\d", scratch.tower().stdout)
    assert account(scratch, "claude")["windows"][0]["full_by"] == pytest.approx(time.time() + 2400, abs=200)

    config.write(config.user_file(), "quota.forecast", False)
    assert "at this pace" not in scratch.tower().stdout


def test_each_config_folder_has_its_own_row_and_its_own_check(scratch):
    work = str(scratch.home / "[bold]work")
    record(five_hour=(95, HOUR))
    record(Account("claude", work), five_hour=(5, HOUR))

    found = {it["account"]: percents(it)["five_hour"] for it in accounts(scratch, "--provider", "Claude")}

    assert found == {"default": 95, work: 5}
    assert "~/[bold]work" in scratch.tower().stdout
    assert scratch.tower("--check", "50").returncode == 1
    assert scratch.tower("--check", "50", env={"CLAUDE_CONFIG_DIR": work}).returncode == 0


@pytest.mark.parametrize(
    ("windows", "status"),
    [
        ({"five_hour": (79.9, HOUR), "seven_day": (10, HOUR)}, 0),
        ({"five_hour": (10, HOUR), "seven_day": (80, HOUR)}, 1),
        ({"five_hour": (100, -1), "seven_day": (10, HOUR)}, 0),
        ({"five_hour": (100, -1)}, 3),
        ({}, 3),
    ],
)
def test_check_goes_by_the_higher_of_the_known_windows(scratch, windows, status):
    record(**windows)

    assert scratch.tower("usage", "--check", "80").returncode == status


@pytest.mark.parametrize("flags", ["--check nan", "--check 101", "--provider gpt", "--watch --json"])
def test_a_bad_flag_is_a_usage_error(scratch, flags):
    done = scratch.tower("usage", *flags.split())

    assert done.returncode == 2 and flags.split()[0] in done.stderr


def test_a_refusal_shows_and_fails_the_check_unless_it_is_for_one_model(scratch):
    record(five_hour=(10, HOUR))

    refuse("seven_day_opus", "opus")
    assert "Claude: opus refused until" in scratch.tower().stdout
    assert scratch.tower("--check", "80").returncode == 0

    refuse("five_hour")
    assert "Claude: Refused at the 5-hour limit until" in scratch.tower().stdout
    assert scratch.tower("--check", "80").returncode == 1


def test_a_refusal_goes_when_a_later_reading_disproves_it(scratch):
    refuse("five_hour", ago=HOUR)
    assert account(scratch, "claude")["refusals"]

    record(five_hour=(3, 4 * HOUR))

    assert account(scratch, "claude")["refusals"] == []


def test_each_accounts_plan_comes_from_the_real_client_and_is_cached(scratch, claude, monkeypatch):
    api = claude.serve()
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
    claude_login(scratch, scratch.home / ".claude")
    claude_login(scratch, scratch.home / "work", "pro", None)
    record(Account("claude", str(scratch.home / "work")), five_hour=(5, HOUR))

    def plans():
        return [(it["plan"], it["plan_source"]) for it in accounts(scratch, "--provider", "claude")]

    assert plans() == [("Max 5x", "auto"), ("Pro", "auto")]
    claude_login(scratch, scratch.home / "work")
    assert plans()[1] == ("Pro", "auto")
    assert api.requests == []


def test_a_plan_that_was_entered_is_labelled_manual_and_stays_text(scratch):
    config.write(config.user_file(), "claude.plan", "[red]Max\x1b[2J")

    assert "[red]Max\ufffd[2J (manual)" in scratch.tower().stdout
    assert account(scratch, "claude")["plan_source"] == "manual"


def test_a_state_folder_that_cannot_be_trusted_is_explained(scratch):
    scratch.state.symlink_to(scratch.project)

    assert f"{scratch.state} is a link" in scratch.tower().stdout
