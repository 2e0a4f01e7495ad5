import json
import time
from pathlib import Path

import psutil
import pytest

from tests.support.agy import FakeAgy, reply, sample
from tests.support.scratch import TOWER, eventually
from tests.support.usage import account, percents
from tower.core import times
from tower.store import config, paths, quota_history


def age_the_cache(minutes):
    saved = Path(paths.cache_dir()) / "agy-default-usage.json"
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"asked_at": time.time() - minutes * 60}))


def test_each_pool_is_a_row_under_the_plan_that_was_entered(scratch):
    answer = sample()
    for group in answer["command"]["data"]["groups"]:
        for bucket in group["buckets"]:
            bucket["reset_time"] = times.iso(int(time.time()) + 3600)
    FakeAgy(scratch, reply=answer)
    config.write(config.user_file(), "agy.plan", "Pro")

    found = account(scratch, "agy")

    assert (found["plan"], found["plan_source"]) == ("Pro", "manual")
    assert percents(found, "Gemini Models") == {"five_hour": 90, "seven_day": 32}
    assert percents(found, "Claude and GPT models") == {"five_hour": 100, "seven_day": 100}
    assert percents(found, "Gemini 4 Argon") == {"five_hour": None, "seven_day": 50}
    assert scratch.tower("--provider", "agy", "--check", "100").returncode == 1


def test_an_answer_serves_for_15_minutes_and_a_change_is_charted(scratch):
    agy = FakeAgy(scratch)
    account(scratch, "agy")
    agy.behave(reply=reply({"window": "5h", "remaining_fraction": 0.5}))

    age_the_cache(13)
    assert percents(account(scratch, "agy"), "Gemini Models")["five_hour"] == 25
    age_the_cache(16)
    assert percents(account(scratch, "agy"), "Gemini Models")["five_hour"] == 50
    assert [(step.pool, step.percent) for step in quota_history.read()] == [
        ("Gemini Models", 25),
        ("Gemini Models", 50),
    ]


def test_a_failure_is_cached_too_keeps_the_last_figures_and_leaks_no_login_link(scratch):
    agy = FakeAgy(scratch)
    account(scratch, "agy")
    age_the_cache(16)
    agy.behave(status=2, reply={"status": "ERROR"})

    for _ in range(2):
        table = scratch.tower().stdout
        assert "exit status 2" in table and "25%" in table and "secret" not in table
    assert len(agy.lookups()) == 2
    assert not any(b"secret" in it.read_bytes() for it in scratch.home.rglob("*") if it.is_file())


def test_after_a_lookup_that_spent_quota_it_is_not_asked_until_the_user_says_so(scratch):
    agy = FakeAgy(scratch, reply=sample() | {"num_turns": 1})
    account(scratch, "agy")
    age_the_cache(600)

    table = scratch.tower().stdout
    assert "spent quota" in table and "tower config set agy.lookup true" in table
    assert len(agy.lookups()) == 1

    agy.behave()
    config.write(config.user_file(), "agy.lookup", True)
    assert percents(account(scratch, "agy"), "Gemini Models")["five_hour"] == 25


def test_it_stays_stopped_even_if_the_config_cannot_be_written(scratch):
    agy = FakeAgy(scratch, reply=sample() | {"num_turns": 1})
    scratch.write(scratch.home / ".config", "not a folder")
    account(scratch, "agy")
    age_the_cache(600)

    assert "not asked again until you delete" in scratch.tower().stdout
    assert len(agy.lookups()) == 1


@pytest.mark.parametrize(
    "settings", ['{"agy": {"lookup": false}}', '{"agy": {"lookup": false},}', '{"agy.lookup": "off"}']
)
def test_the_setting_turns_the_lookup_off_even_when_mistyped(scratch, settings):
    agy = FakeAgy(scratch)
    scratch.write(config.user_file(), settings)

    assert "lookup" in account(scratch, "agy")["notes"][0]
    assert agy.calls() == []


def test_without_a_cache_to_limit_it_agy_is_not_asked(scratch):
    agy = FakeAgy(scratch)
    scratch.write(paths.cache_dir(), "not a folder")

    assert "cache cannot be written" in account(scratch, "agy")["notes"][0]
    assert agy.calls() == []


def test_towers_that_run_together_share_one_lookup(scratch):
    agy = FakeAgy(scratch)
    agy.hold()
    towers = [scratch.start(TOWER, "usage") for _ in range(3)]
    for tower in towers:
        assert any("Asking agy" in line for line in tower.stdout)
    agy.release()

    assert all("25%" in tower.stdout.read() for tower in towers)
    assert len(agy.lookups()) == 1


def test_a_statusline_that_agy_runs_cannot_start_another_lookup(scratch):
    agy = FakeAgy(scratch)

    assert account(scratch, "agy", env={"TOWER_PROBE": "1"})["pending"] is False
    assert agy.calls() == []


def test_ending_tower_ends_the_lookup_and_caches_nothing(scratch):
    agy = FakeAgy(scratch)
    agy.hold()
    tower = scratch.start(TOWER, "usage", "--json")
    asked = psutil.Process(eventually(agy.lookups)[0]["pid"])

    tower.terminate()

    assert tower.wait() == 143
    eventually(lambda: not psutil.pid_exists(asked.pid) or asked.as_dict(["status"])["status"] == "zombie")
    agy.release()
    assert percents(account(scratch, "agy"), "Gemini Models")["five_hour"] == 25
