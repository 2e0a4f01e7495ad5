import time

import pytest

from tests.support.logins import claude_login
from tests.support.usage import CLAUDE, accounts, drawn_table, percents, record, surveyed_account
from tower.core.quota import Account, Refusal
from tower.core.times import HOUR
from tower.store import config, refusals


@pytest.fixture
def work_folder(scratch):
    """A second config folder, at 5%, with a name that looks like markup. The default folder is at 95%."""
    folder = str(scratch.home / "[bold]work")
    record(five_hour=(95, HOUR))
    record(Account("claude", folder), five_hour=(5, HOUR))
    return folder


def record_refusal(limit, model=None, ago=0):
    now = int(time.time())
    refusal = Refusal(limit, resets_at=now + 2 * HOUR, seen_at=now - ago, model=model)
    refusals.revise(CLAUDE, lambda _: [refusal], now)


def test_each_config_folder_is_an_account_of_its_own(scratch, work_folder):
    listed = accounts(scratch, "--provider", "Claude")

    percent_by_folder = {account["account"]: percents(account)["five_hour"] for account in listed}
    assert percent_by_folder == {"default": 95, work_folder: 5}


def test_the_table_names_a_config_folder_as_plain_text(work_folder):
    assert "~/[bold]work" in drawn_table()


def test_check_looks_only_at_the_current_config_folder(scratch, work_folder):
    assert scratch.tower("--check", "50").returncode == 1
    assert scratch.tower("--check", "50", env={"CLAUDE_CONFIG_DIR": work_folder}).returncode == 0


@pytest.mark.parametrize(
    ("limit", "model", "note"),
    [
        ("five_hour", None, "Claude: Refused at the 5-hour limit until"),
        ("seven_day_opus", "opus", "Claude: opus refused until"),
    ],
)
def test_a_refusal_shows_under_the_table(limit, model, note):
    record(five_hour=(10, HOUR))
    record_refusal(limit, model)

    assert note in drawn_table()


@pytest.mark.parametrize(
    ("limit", "model", "status"), [("five_hour", None, 1), ("seven_day_opus", "opus", 0)]
)
def test_a_refusal_fails_the_check_unless_it_is_for_one_model(scratch, limit, model, status):
    record(five_hour=(10, HOUR))
    record_refusal(limit, model)

    assert scratch.tower("--check", "80").returncode == status


def test_a_refusal_goes_when_a_later_reading_disproves_it():
    record_refusal("five_hour", ago=HOUR)
    assert surveyed_account("claude")["refusals"]

    record(five_hour=(3, 4 * HOUR))

    assert surveyed_account("claude")["refusals"] == []


def test_each_accounts_plan_comes_from_the_real_client_and_is_cached(scratch, claude, monkeypatch):
    api = claude.serve()
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
    work_folder = scratch.home / "work"
    claude_login(scratch, scratch.home / ".claude")
    claude_login(scratch, work_folder, plan="pro", tier=None)
    record(Account("claude", str(work_folder)), five_hour=(5, HOUR))

    def read_plans():
        listed = accounts(scratch, "--provider", "claude")
        return [(account["plan"], account["plan_source"]) for account in listed]

    assert read_plans() == [("Max 5x", "auto"), ("Pro", "auto")]
    claude_login(scratch, work_folder, plan="max")
    assert read_plans() == [("Max 5x", "auto"), ("Pro", "auto")]
    assert api.requests == []


def test_an_entered_plan_is_labelled_manual():
    config.write(config.user_file(), "claude.plan", "Max")

    assert "Max (manual)" in drawn_table()
    assert surveyed_account("claude")["plan_source"] == "manual"


def test_an_entered_plan_is_shown_as_plain_text(scratch):
    config.write(config.user_file(), "claude.plan", "[red]Max\x1b[2J")

    assert "[red]Max\ufffd[2J" in scratch.tower().stdout


def test_a_state_folder_that_cannot_be_trusted_is_explained(scratch):
    scratch.state.symlink_to(scratch.project)

    assert f"{scratch.state} is a link" in scratch.tower().stdout
