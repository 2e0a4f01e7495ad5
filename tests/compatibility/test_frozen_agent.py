"""The loop still runs `frozen_agent.py`, and acts on each of its members and events."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.compatibility import releases
from tests.support import programs

GOOD_SESSION = """
cat > prompt.txt
echo "$GIVEN" > given.json
printf '%s\\n' alive replied-critical compacted measured called denied returned finished-for-now replied
touch "$SIDE_FILE"
echo DONE > .tower/signal
printf '%s\\n' said finished-with-cost
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A copy of today's library, with the agent added as docs/design.md says."""
    library = tmp_path_factory.mktemp("frozen") / "lib"
    shutil.copytree(programs.CHECKOUT / "lib", library)
    (library / "tower/clients/frozen").mkdir()
    shutil.copy(Path(__file__).with_name("frozen_agent.py"), library / "tower/clients/frozen/agent.py")
    return library


@pytest.fixture
def loop(scratch, library):
    """Give a function that runs a script as one session of the agent, and returns the exit status."""

    def run(script, *flags, **variables):
        arguments = ["The task", "--agent", "frozen", "--max-sessions", "1", *flags]
        env = {"PYTHONPATH": str(library), **variables}
        result = scratch.tower("loop", *arguments, "--", script, "--model", "icy", env=env)
        assert "Traceback" not in result.stderr
        assert "tower: unexpected" not in result.stderr
        return result.returncode

    return run


def printing(words):
    return f"printf '%s\\n' {words}"


def journal(scratch, event):
    paths = releases.data_folder(scratch).glob("projects/*/journal.jsonl")
    entries = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    return [entry for entry in entries if entry["event"] == event]


def endings(scratch):
    return [entry["ending"] for entry in journal(scratch, "session_ended")]


class GoodRun(NamedTuple):
    status: int
    prompt: str
    given: dict
    handoff: str
    entries: dict[str, list[dict]]


@pytest.fixture
def good_run(scratch, loop, results):
    """What comes of one session that goes well."""
    if "good_run" not in results:
        scratch.write("AGENTS.md", "A rule that the agent loads itself.")
        scratch.write(".tower/rules.md", "A rule for the prompt.")
        flags = ["--check", "true", "--max-cost", "3", "--pause-at", "91", "--weekly-pause-at", "92"]
        status = loop(GOOD_SESSION, *flags, FROZEN_HOME="/second", FROZEN_USED="41")
        events = ("run_started", "remark", "context", "tool", "reading", "session_ended")
        results["good_run"] = GoodRun(
            status=status,
            prompt=(scratch.project / "prompt.txt").read_text(),
            given=json.loads((scratch.project / "given.json").read_text()),
            handoff=(scratch.project / ".tower/handoff.md").read_text(),
            entries={event: journal(scratch, event) for event in events},
        )
    return results["good_run"]


def test_the_run_ends_as_done(good_run):
    assert good_run.status == 0


@pytest.mark.parametrize("text", ["The task", "Frozen guidance.", "A rule for the prompt."])
def test_the_prompt_comes_on_standard_input(good_run, text):
    assert text in good_run.prompt


def test_the_prompt_leaves_out_the_agents_own_rules(good_run):
    assert "A rule that the agent loads itself." not in good_run.prompt


def test_the_agent_is_given_the_runs_terms(good_run):
    assert good_run.given == {"check": "true", "budget": 3, "mark": "frozen", "levels": [91, 92, 85, False]}


def test_a_warning_from_inspect_is_passed_on(good_run):
    assert "Frozen warning." in [entry["text"] for entry in good_run.entries["remark"]]


def test_the_command_to_carry_on_sets_the_account_variable(good_run):
    assert "FROZEN_HOME=/second" in good_run.entries["run_started"][0]["carry_on"]


def test_replied_gives_the_context(good_run):
    assert [entry["tokens"] for entry in good_run.entries["context"]] == [90_000, 1000]


def test_compacted_lifts_a_critical_context(good_run):
    assert good_run.entries["session_ended"][0]["ending"] == "clean"


def test_calls_from_take_and_from_poll_are_journalled(good_run):
    assert {entry["tool"] for entry in good_run.entries["tool"]} == {"Hammer", "Poll"}


def test_measured_gives_a_reading(good_run):
    assert good_run.entries["reading"][-1]["five_hour"]["used_percent"] == 87


def test_readings_are_known_before_the_session(good_run):
    assert good_run.entries["reading"][0]["seven_day"]["used_percent"] == 41


def test_denied_gives_its_remedy(good_run):
    assert [denial["remedy"] for denial in good_run.entries["session_ended"][0]["denials"]] == ["--allow saw"]


def test_finished_gives_the_cost(good_run):
    assert good_run.entries["session_ended"][0]["cost_usd"] == 0.25


def test_said_stands_in_for_a_missing_handoff(good_run):
    assert "Frozen last words" in good_run.handoff


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        ("replied measured-full finished", "quota"),
        ("replied overdrawn", "wall"),
        ("billed", "billed"),
        ("replied failed-passing", "fault"),
        ("failed-login", "login"),
        ("failed-budget", "budget"),
        ("failed-other", "crash"),
    ],
)
def test_events_decide_how_a_session_ended(scratch, loop, words, ending):
    loop(printing(words))

    assert endings(scratch) == [ending]


def test_a_refusal_of_the_agents_model_holds_the_loop(scratch, loop):
    status = loop(printing("refused"))

    assert status == 4
    assert endings(scratch) == ["wall"]


def test_silence_after_retrying_is_a_passing_fault(scratch, loop):
    loop(f"{printing('replied retrying')}; sleep 30", "--idle-timeout", "1s")

    assert endings(scratch) == ["fault"]


def test_a_session_that_will_not_wind_down_gets_the_agents_stop_signal(scratch, loop):
    replies = printing("replied-critical returned " * 7)

    loop(f"trap 'echo > stopped; exit' USR1; {replies}; sleep 30 & wait")

    assert (scratch.project / "stopped").exists()


@pytest.mark.parametrize(
    ("variable", "value", "status"),
    [("FROZEN_PROGRAM", "missing", 2), ("FROZEN_LOGGED_OUT", "1", 6), ("FROZEN_KEY", "1", 6)],
)
def test_the_agent_can_refuse_to_start(scratch, loop, variable, value, status):
    assert loop(printing("finished"), **{variable: value}) == status
    assert endings(scratch) == []
