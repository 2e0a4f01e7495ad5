import json
import time
from pathlib import Path

import psutil
import pytest

from tests.support.agy import FakeAgy, reply, sample
from tests.support.scratch import TOWER, eventually
from tests.support.usage import account, drawn_table, percents, surveyed_account
from tower.core import times
from tower.store import config, paths, quota_history

HALF_USED = reply({"window": "5h", "remaining_fraction": 0.5})  # By default, the fake agy reports 25% used.


@pytest.fixture
def agy_with_three_pools(scratch):
    answer = sample()
    for group in answer["command"]["data"]["groups"]:
        for bucket in group["buckets"]:
            bucket["reset_time"] = times.iso(int(time.time()) + times.HOUR)
    return FakeAgy(scratch, reply=answer)


@pytest.fixture
def agy_that_spends_a_turn(scratch):
    return FakeAgy(scratch, reply=sample() | {"num_turns": 1})


def ask_and_age_the_answer(minutes):
    """Run a lookup, then make it look this old."""
    surveyed_account("agy")
    cache_file = Path(paths.cache_dir()) / "agy-default-usage.json"
    cached = json.loads(cache_file.read_text())
    cached["asked_at"] = time.time() - minutes * times.MINUTE
    cache_file.write_text(json.dumps(cached))


def five_hour_percent():
    return percents(surveyed_account("agy"), "Gemini Models")["five_hour"]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_pool_has_its_own_windows(scratch, agy_with_three_pools):
    agy = account(scratch, "agy")

    assert percents(agy, "Gemini Models") == {"five_hour": 90, "seven_day": 32}
    assert percents(agy, "Claude and GPT models") == {"five_hour": 100, "seven_day": 100}
    assert percents(agy, "Gemini 4 Argon") == {"five_hour": None, "seven_day": 50}


def test_check_counts_every_pool(scratch, agy_with_three_pools):
    assert scratch.tower("--provider", "agy", "--check", "100").returncode == 1


def test_the_plan_is_the_one_that_the_user_entered(agy_with_three_pools):
    config.write(config.user_file(), "agy.plan", "Pro")

    agy = surveyed_account("agy")

    assert agy["plan"] == "Pro"
    assert agy["plan_source"] == "manual"


@pytest.mark.parametrize(("minutes", "percent"), [(13, 25), (16, 50)])
def test_an_answer_is_cached_for_15_minutes(scratch, minutes, percent):
    agy = FakeAgy(scratch)
    ask_and_age_the_answer(minutes)

    agy.behave(reply=HALF_USED)

    assert five_hour_percent() == percent


def test_each_new_figure_is_added_to_the_charts_history(scratch):
    agy = FakeAgy(scratch)
    ask_and_age_the_answer(minutes=16)
    agy.behave(reply=HALF_USED)

    surveyed_account("agy")

    history = [(step.pool, step.percent) for step in quota_history.read()]
    assert history == [("Gemini Models", 25), ("Gemini Models", 50)]


def test_a_failure_is_cached_and_shown_beside_the_last_figures(scratch):
    agy = FakeAgy(scratch)
    ask_and_age_the_answer(minutes=16)
    agy.behave(status=2, reply={"status": "ERROR"})

    for table in (drawn_table(), drawn_table()):
        assert "exit status 2" in table
        assert "25%" in table
    assert len(agy.lookups()) == 2


def test_the_login_link_that_a_failing_agy_prints_is_neither_shown_nor_stored(scratch):
    FakeAgy(scratch, status=2, reply={"status": "ERROR"})

    assert "secret" not in scratch.tower().stdout
    for path in scratch.home.rglob("*"):
        if path.is_file():
            assert b"secret" not in path.read_bytes(), path


def test_a_lookup_that_spent_quota_turns_the_lookup_off(agy_that_spends_a_turn):
    ask_and_age_the_answer(minutes=600)

    table = drawn_table()

    assert "spent quota" in table
    assert "tower config set agy.lookup true" in table
    assert len(agy_that_spends_a_turn.lookups()) == 1


def test_the_user_can_turn_the_lookup_back_on(agy_that_spends_a_turn):
    ask_and_age_the_answer(minutes=600)
    agy_that_spends_a_turn.behave()

    config.write(config.user_file(), "agy.lookup", True)

    assert five_hour_percent() == 25


def test_a_lookup_that_spent_quota_is_not_repeated_even_if_the_config_is_unwritable(
    scratch, agy_that_spends_a_turn
):
    scratch.write(scratch.home / ".config", "not a folder")
    ask_and_age_the_answer(minutes=600)

    assert "not asked again until you delete" in drawn_table()
    assert len(agy_that_spends_a_turn.lookups()) == 1


@pytest.mark.parametrize(
    "settings", ['{"agy": {"lookup": false}}', '{"agy": {"lookup": false},}', '{"agy.lookup": "off"}']
)
def test_the_setting_turns_the_lookup_off_even_when_mistyped(scratch, settings):
    agy = FakeAgy(scratch)
    scratch.write(config.user_file(), settings)

    assert "lookup" in surveyed_account("agy")["notes"][0]
    assert agy.calls() == []


def test_agy_is_not_asked_if_its_answer_could_not_be_cached(scratch):
    agy = FakeAgy(scratch)
    scratch.write(paths.cache_dir(), "not a folder")

    assert "cache cannot be written" in surveyed_account("agy")["notes"][0]
    assert agy.calls() == []


def test_commands_that_run_together_share_one_lookup(scratch):
    agy = FakeAgy(scratch)
    agy.hold()
    towers = [scratch.start(TOWER, "usage") for _ in range(3)]
    for tower in towers:
        assert any("Asking agy" in line for line in tower.stdout)

    agy.release()

    for tower in towers:
        assert "25%" in tower.stdout.read()
    assert len(agy.lookups()) == 1


def test_a_statusline_that_agy_runs_cannot_start_another_lookup(scratch):
    agy = FakeAgy(scratch)

    assert account(scratch, "agy", env={"TOWER_PROBE": "1"})["pending"] is False
    assert agy.calls() == []


def test_ending_tower_ends_the_lookup_and_caches_nothing(scratch):
    agy = FakeAgy(scratch)
    agy.hold()
    tower = scratch.start(TOWER, "usage", "--json")
    [lookup] = eventually(agy.lookups)
    agy_process = psutil.Process(lookup["pid"])

    tower.terminate()

    assert tower.wait() == 143
    eventually(lambda: has_ended(agy_process))
    agy.release()
    assert five_hour_percent() == 25
