"""The survey of all providers: its JSON, `--check`, and what happens when a provider fails."""

import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.usage import accounts, percents, record, surveyed_account, surveyed_accounts
from tower.core.times import HOUR
from tower.monitor.usage.providers import PROVIDERS
from tower.store import crash_log


def raise_a_bug(*_):
    raise KeyError("planted")


def test_the_json_has_both_windows_and_null_for_what_is_unknown(scratch):
    record(five_hour=(62, HOUR), ago=12)

    claude = accounts(scratch)[0]

    assert claude["provider"] == "claude"
    assert claude["account"] == "default"
    assert claude["plan"] is None
    assert claude["plan_source"] is None

    known, unknown = claude["windows"]
    assert known["name"] == "five_hour"
    assert known["pool"] is None
    assert known["used_percent"] == 62.0
    assert known["stale"] is False
    assert 12 <= known["age_seconds"] < 100
    assert 0 < known["resets_at"] - time.time() <= HOUR

    assert unknown["name"] == "seven_day"
    assert unknown["stale"] is False
    for field in ("pool", "used_percent", "resets_at", "age_seconds"):
        assert unknown[field] is None, field


@pytest.mark.parametrize(
    ("windows", "status"),
    [
        pytest.param({"five_hour": (79.9, HOUR), "seven_day": (10, HOUR)}, 0, id="just below"),
        pytest.param({"five_hour": (10, HOUR), "seven_day": (80, HOUR)}, 1, id="at the limit"),
        pytest.param({"five_hour": (100, -1), "seven_day": (10, HOUR)}, 0, id="the full one has reset"),
        pytest.param({"seven_day": (10, HOUR), "seven_day:fable": (97, HOUR)}, 0, id="a model's own is full"),
        pytest.param({"five_hour": (100, -1)}, 3, id="the only one has reset"),
        pytest.param({}, 3, id="no reading"),
    ],
)
def test_check_uses_the_fullest_known_window_of_the_account(scratch, windows, status):
    record(**windows)

    assert scratch.tower("usage", "--check", "80").returncode == status


@pytest.mark.parametrize(
    ("flag", "argument"),
    [("--check", "nan"), ("--check", "101"), ("--provider", "gpt"), ("--watch", "--json")],
)
def test_a_bad_flag_is_a_usage_error_that_names_it(scratch, flag, argument):
    process = scratch.tower("usage", flag, argument)

    assert process.returncode == 2
    assert flag in process.stderr


def test_a_provider_that_cannot_read_its_files_fails_alone(scratch):
    record(five_hour=(62, HOUR))
    scratch.write(scratch.home / ".codex" / "sessions", "not a folder")

    claude, codex, _ = surveyed_accounts()

    assert percents(claude)["five_hour"] == 62
    assert "Not a directory" in codex["notes"][0]


@pytest.mark.parametrize("function", ["current_account", "read_rows"])
def test_a_provider_with_a_bug_fails_alone(monkeypatch, function):
    record(five_hour=(62, HOUR))
    monkeypatch.setitem(PROVIDERS, "codex", replace(PROVIDERS["codex"], **{function: raise_a_bug}))

    claude, codex, _ = surveyed_accounts()

    assert percents(claude)["five_hour"] == 62
    assert percents(codex) == {"five_hour": None, "seven_day": None}


def test_a_providers_bug_is_logged_and_its_row_names_the_log(monkeypatch):
    monkeypatch.setitem(PROVIDERS, "codex", replace(PROVIDERS["codex"], read_rows=raise_a_bug))

    [note] = surveyed_account("codex")["notes"]

    assert "KeyError: 'planted'" in note
    assert crash_log.path() in note
    assert "in raise_a_bug" in Path(crash_log.path()).read_text()
