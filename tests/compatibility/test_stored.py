"""What a release stored opens and resumes with today's Tower. `setups.used` is how it came about."""

import json
import re
import time
from typing import NamedTuple

import pytest

from tests.compatibility import interface, releases, setups
from tests.compatibility.client import HOUR, Session
from tests.support.loop import FakeClaude
from tests.support.scratch import TOWER

FINISH = "write('ported', ''); end('DONE', '- [x] Everything')"


@pytest.fixture(autouse=True)
def used(scratch, release):
    scratch.repository()
    release.restore("used", scratch)


def session(scratch, name="new"):
    return Session(scratch, releases.user_settings(scratch), name)


def run_folder(scratch):
    [folder] = (releases.data_folder(scratch) / "projects").iterdir()
    return folder


@pytest.fixture
def printed(scratch, release, results):
    """Give a function that returns a command's JSON for the untouched sample."""

    def document(command):
        if (release.name, command) not in results:
            results[release.name, command] = interface.document(scratch, TOWER, command)
        return results[release.name, command]

    return document


@pytest.fixture
def account(printed):
    [claude] = [account for account in printed("usage")["accounts"] if account["provider"] == "claude"]
    return claude


def test_usage_has_the_readings(account):
    percents = {window["name"]: window["used_percent"] for window in account["windows"] if not window["pool"]}

    assert percents == {"five_hour": 87, "seven_day": 41}


def test_a_reading_keeps_its_reset(account):
    [window] = [window for window in account["windows"] if window["name"] == "five_hour"]

    assert window["resets_at"] == pytest.approx(time.time() + 2 * HOUR, abs=900)


def test_usage_has_the_refusal(account):
    assert [refusal["model"] for refusal in account["refusals"]] == ["sonnet"]


def test_the_refusal_keeps_the_loop_from_starting_its_model(scratch):
    claude = FakeClaude(scratch, FINISH)

    result = scratch.tower("loop", "--", "--model", "sonnet")

    assert result.returncode == 4
    assert claude.prompts() == []


def test_the_pages_chart_has_the_history(scratch):
    series = interface.Page(scratch, TOWER).documents()["/api/history"]["series"]

    assert {line["window"]: line["points"][-1][1] for line in series} == {"five_hour": 87, "seven_day": 41}


def test_the_users_config_holds(account):
    assert account["plan"] == "Max 20x"


def test_the_projects_config_holds(scratch):
    output = "Between the project's limit and the default one.\n" * 150

    assert len(session(scratch).bash_result(output)) < len(output)


def test_setting_a_key_keeps_the_others(scratch):
    scratch.tower("config", "set", "quota.inform_at", "50").check_returncode()

    assert "Max 20x" in scratch.tower("config").stdout


def test_a_new_session_is_told_the_reading(scratch):
    assert "87%" in session(scratch).call_tool(context=1000)


def test_a_new_session_is_told_of_its_context(scratch):
    assert "73%" in session(scratch).call_tool(setups.URGENT_CONTEXT)


def test_a_stored_session_is_not_told_the_same_again(scratch):
    assert session(scratch, setups.OLD_SESSION).call_tool(setups.URGENT_CONTEXT) == ""


def test_a_stored_session_is_remembered_after_another_has_written_the_state(scratch):
    session(scratch).statusline(five_hour=88, seven_day=42)

    assert session(scratch, setups.OLD_SESSION).call_tool(setups.URGENT_CONTEXT) == ""


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("task", setups.TASK),
        ("notes", [setups.NOTE]),
        ("outcome", "stopped"),
        ("exit_status", 4),
        ("files", ["grammar.rs", "lexer.rs"]),
        ("questions", "Which edition?"),
    ],
)
def test_the_report_has_the_runs_facts(printed, field, expected):
    assert printed("report")[field] == expected


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("ending", ["clean", "fault", "clean"]),
        ("signal", ["CONTINUE", None, "DONE"]),
        ("check_passed", [None, None, False]),
        ("cost_usd", [0.25, None, 0.5]),
    ],
)
def test_the_report_has_each_sessions_facts(printed, field, expected):
    assert [session[field] for session in printed("report")["sessions"]] == expected


@pytest.mark.parametrize(("field", "count"), [("commits", 2), ("denials", 1), ("waits", 1)])
def test_the_report_has_the_journals_other_events(printed, field, count):
    assert len(printed("report")[field]) == count


def test_projects_counts_the_kept_handoff_when_the_projects_own_is_gone(scratch):
    (scratch.project / ".tower/handoff.md").unlink()

    [project] = interface.document(scratch, TOWER, "projects")["projects"]

    assert project["checklist"].items() >= {"open": 2, "parked": 1, "closed": 1}.items()


class Resumed(NamedTuple):
    status: int
    prompt: str
    arguments: str
    levels: dict
    report: dict
    handoffs: list[str]


@pytest.fixture
def resumed(scratch, release, results):
    """What comes of the command that the release gave for carrying on."""
    if (release.name, "resumed") not in results:
        last_entry = (run_folder(scratch) / "journal.jsonl").read_text().splitlines()[-1]
        claude = FakeClaude(scratch, FINISH)
        scratch.link(TOWER, "tower")
        result = scratch.run("sh", "-c", json.loads(last_entry)["carry_on"])
        assert len(claude.prompts()) == 1, result.stdout + result.stderr
        results[release.name, "resumed"] = Resumed(
            status=result.returncode,
            prompt=claude.prompts()[0],
            arguments=" ".join(claude.arguments()[0]),
            levels=json.loads(claude.environments()[0]["TOWER_LOOP_LEVELS"]),
            report=interface.document(scratch, TOWER, "report"),
            handoffs=[path.read_text() for path in sorted(run_folder(scratch).glob("handoffs/*.md"))],
        )
    return results[release.name, "resumed"]


def test_the_run_resumes_to_its_end(resumed):
    assert resumed.status == 0


@pytest.mark.parametrize("text", [setups.TASK, setups.NOTE, "- [~] Macros"], ids=["task", "note", "handoff"])
def test_the_resumed_prompt_has_what_was_stored(resumed, text):
    assert text in resumed.prompt


def test_the_resumed_prompt_has_the_failed_checks_output(resumed):
    assert re.search(r"(?<!echo )7 tests fail", resumed.prompt)


@pytest.mark.parametrize("arguments", ["--model opus", "--effort high"], ids=["run", "config"])
def test_the_resumed_client_gets_the_stored_arguments(resumed, arguments):
    assert arguments in resumed.arguments


def test_the_resumed_run_keeps_its_pause_level(resumed):
    assert resumed.levels["five_hour"] == 92


def test_the_resumed_run_keeps_its_check(resumed):
    assert resumed.report["sessions"][-1]["check_passed"] is True


def test_the_resumed_run_still_commits(resumed):
    assert len(resumed.report["commits"]) == 3


def test_the_resumed_run_numbers_its_session_after_the_stored_ones(resumed):
    assert [session["number"] for session in resumed.report["sessions"]] == [1, 2, 3, 4]


def test_the_resumed_run_adds_to_the_kept_handoffs(resumed):
    assert resumed.handoffs == ["- [ ] Lexer", setups.HANDOFF, "- [x] Everything"]


def test_a_new_run_archives_the_stored_one_after_the_earlier_one(scratch):
    FakeClaude(scratch, FINISH)

    scratch.tower("loop", "--new", "Another task").check_returncode()

    records = sorted(run_folder(scratch).glob("earlier/*/run.json"))
    assert [json.loads(path.read_text())["task"] for path in records] == ["An earlier task", setups.TASK]


def test_purge_deletes_all_the_state_and_data(scratch):
    scratch.tower("uninstall", "--purge").check_returncode()

    left = [*scratch.state.rglob("*"), *releases.data_folder(scratch).rglob("*")]
    assert left == []
