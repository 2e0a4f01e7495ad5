import time
from pathlib import Path

import pytest

from tests.support import rollouts
from tests.support.rollouts import refusal, usage
from tests.support.usage import account, accounts, percents, record
from tower.clients.codex import home
from tower.core.quota import Account
from tower.standin.script import Reply
from tower.store import paths, quota_history

SPARK = {"limit_id": "codex_bengalfox", "limit_name": "Spark"}


@pytest.fixture
def now():
    return int(time.time())


@pytest.fixture
def five_hour(now):
    """A line with a 5-hour figure, written some seconds ago."""
    return lambda ago, percent, **limits: usage(now - ago, (300, percent, now + 3 * 3600), **limits)


def test_the_real_codex_gives_the_figures_and_the_plan_with_no_further_model_request(scratch, codex, now):
    api = codex.serve([Reply(five_hour=(61, now + 3600), seven_day=(17, now + 9000))], plan="pro")
    codex.headless("hello")

    found = account(scratch, "codex")
    lookups = api.usage_lookups

    assert percents(found) == {"five_hour": 61, "seven_day": 17}
    assert (found["plan"], found["plan_source"], found["windows"][0]["resets_at"]) == (
        "Pro",
        "auto",
        now + 3600,
    )
    assert account(scratch, "codex")["plan"] == "Pro"
    assert (len(api.requests), len(codex.rollouts()), api.usage_lookups) == (1, 1, lookups)


def test_the_real_codex_without_a_login_has_no_plan_and_says_why(scratch, codex):
    codex.serve(login=False)

    found = account(scratch, "codex")

    assert found["plan"] is None and "authentication required" in " ".join(found["notes"])


def test_a_real_wall_with_empty_windows_shows_until_a_later_reply(scratch, codex, now):
    codex.serve(
        [
            Reply(five_hour=(99, now + 7200)),
            Reply(refused=("premium", now + 7200)),
            Reply(five_hour=(1, now + 9000)),
        ]
    )
    codex.headless("hello")
    codex.headless("again", status=1)

    walled = account(scratch, "codex")
    assert percents(walled)["five_hour"] == 99
    assert walled["refusals"][0]["resets_at"] == pytest.approx(now + 7200, abs=60)
    assert scratch.tower("--provider", "codex", "--check", "100").returncode == 1

    codex.headless("after an early reset")
    cleared = account(scratch, "codex")
    assert (percents(cleared)["five_hour"], cleared["refusals"]) == (1, [])


def test_a_walls_reset_is_that_of_the_spent_window(scratch, now, five_hour):
    rollouts.write(scratch, "a", five_hour(9, 100), refusal(now - 8, "try again later."))

    [shown] = account(scratch, "codex")["refusals"]

    assert (shown["limit"], shown["resets_at"]) == ("five_hour", now + 3 * 3600)


def test_a_refusal_with_no_reset_says_so(scratch, now):
    rollouts.write(scratch, "a", refusal(now - 8, "Your workspace is out of credits."))

    assert "no reset was given" in scratch.tower().stdout


@pytest.mark.parametrize("folder", ["sessions/2020/01/01", "archived_sessions"])
def test_the_newest_record_wins_wherever_it_is(scratch, now, five_hour, folder):
    rollouts.write(scratch, "a", five_hour(60, 20), folder=folder, modified_at=now - 60)
    rollouts.write(scratch, "b", five_hour(900, 70), usage(now - 5), folder="sessions/2030/01/01")

    assert percents(account(scratch, "codex"))["five_hour"] == 20


def test_a_reading_is_found_behind_many_sessions_that_have_none(scratch, now, five_hour):
    rollouts.write(scratch, "a", five_hour(600, 20), modified_at=now - 600)
    for n in range(100):
        rollouts.write(scratch, n, usage(now - 5))

    assert percents(account(scratch, "codex"))["five_hour"] == 20


def test_a_session_that_repeats_its_old_figures_does_not_undo_a_newer_reading(scratch, five_hour):
    rollouts.write(scratch, "idle", five_hour(900, 20), five_hour(5, 20))
    rollouts.write(scratch, "busy", five_hour(700, 80), five_hour(600, 80))

    window = account(scratch, "codex")["windows"][0]

    assert window["used_percent"] == 80 and 600 <= window["age_seconds"] < 700


def test_a_models_pool_has_its_own_row_and_never_stands_in_for_the_main_one(scratch, five_hour):
    rollouts.write(scratch, "a", five_hour(5, 3, **SPARK))

    found = account(scratch, "codex")

    assert (percents(found)["five_hour"], percents(found, "Spark")["five_hour"]) == (None, 3)
    assert scratch.tower("--provider", "codex", "--check", "50").returncode == 3


@pytest.mark.parametrize(
    ("minutes", "name", "label"), [(10080, "seven_day", "Weekly"), (43200, "30_day", "30-day")]
)
def test_a_lone_primary_window_is_named_by_its_length(scratch, now, five_hour, minutes, name, label):
    rollouts.write(
        scratch, "a", five_hour(60, 9), usage(now - 5, (minutes, 31, now + 9000), plan_type="prolite")
    )

    found = account(scratch, "codex")

    assert percents(found) == {"five_hour": None, "seven_day": None, name: 31}
    assert found["plan"] == "Prolite" and label in scratch.tower().stdout


def test_the_oldest_format_has_no_reset_and_lasts_one_window(scratch, now):
    flat = {"primary_used_percent": 42, "primary_window_minutes": 300}
    flat |= {"secondary_used_percent": 17, "secondary_window_minutes": 10080}
    rollouts.write(scratch, "a", usage(now - 6 * 3600, **flat))

    assert percents(account(scratch, "codex")) == {"five_hour": None, "seven_day": 17}


def test_the_rollouts_give_a_forecast_and_a_history_with_each_step_once(scratch, five_hour):
    lines = [five_hour(1200, 40), five_hour(600, 50)]
    rollouts.write(scratch, "a", *lines)
    account(scratch, "codex")
    rollouts.write(scratch, "a", *lines, five_hour(5, 60))

    assert "at this pace" in scratch.tower().stdout
    assert "at this pace" in scratch.tower().stdout
    assert [step.percent for step in quota_history.read()] == [40, 50, 60]


def test_the_loops_reading_counts_when_it_is_newer(scratch, five_hour):
    rollouts.write(scratch, "a", five_hour(600, 20))
    record(Account("codex", "default"), five_hour=(30, 3600))

    assert percents(account(scratch, "codex"))["five_hour"] == 30


def test_codex_home_is_followed(scratch, five_hour):
    rollouts.write(scratch, "a", five_hour(5, 20))
    moved = (scratch.home / ".codex").rename(scratch.home / "work")

    found = account(scratch, "codex", env={"CODEX_HOME": str(moved)})

    assert (found["account"], percents(found)["five_hour"]) == (str(moved), 20)


def test_a_spoilt_or_unwritable_cache_loses_no_figure(scratch, five_hour):
    rollouts.write(scratch, "a", five_hour(5, 20))
    account(scratch, "codex")
    [saved] = Path(paths.cache_dir()).iterdir()
    saved.write_text(saved.read_text().replace('"records": [', '"records": [7, '))
    assert percents(account(scratch, "codex"))["five_hour"] == 20

    saved.unlink()
    saved.parent.rmdir()
    saved.parent.touch()
    found = account(scratch, "codex")
    assert percents(found)["five_hour"] == 20 and "cannot be saved" in found["notes"][0]


def test_a_failure_here_costs_only_this_row(scratch):
    record(five_hour=(62, 3600))
    scratch.write(scratch.home / ".codex" / "sessions", "not a folder")

    claude, codex, _ = accounts(scratch)

    assert percents(claude)["five_hour"] == 62 and "Not a directory" in codex["notes"][0]


def test_once_another_login_has_started_a_session_the_old_figures_are_not_used(scratch, five_hour):
    rollouts.write(scratch, "a", rollouts.header("jo"), five_hour(60, 98))
    assert percents(account(scratch, "codex"))["five_hour"] == 98

    rollouts.write(scratch, "b", rollouts.header("sam"))

    assert percents(account(scratch, "codex"))["five_hour"] is None


def test_the_real_codex_names_its_login_in_a_rollout(codex):
    codex.serve([Reply()])

    codex.headless("hello")

    assert home.account().login
