"""A model's own weekly window, in the hooks and the statusline."""

import pytest

from tests.support import usage
from tests.support.loop import DAY, HOUR, soon
from tests.support.scratch import eventually
from tower.standin.script import Reply

FABLE_FIGURE = "Fable weekly 96%"


@pytest.fixture
def fable_nearly_spent():
    usage.record(**{"seven_day:fable": (96, 2 * DAY)})


def refused_models(scratch):
    return [refusal["model"] for refusal in usage.account(scratch, "claude")["refusals"]]


@pytest.mark.usefixtures("fable_nearly_spent")
def test_a_subagent_on_the_model_gets_the_notice_and_its_parent_on_another_does_not(session):
    assert session.tools(1000, model="claude-sonnet-5-6") == ""
    assert FABLE_FIGURE in session.tools(1000, model="claude-fable-5-2", agent_id="subagent")
    assert session.prompt() == ""


@pytest.mark.usefixtures("fable_nearly_spent")
def test_a_session_that_switches_to_the_model_gets_the_figure(session):
    session.tools(1000, model="claude-sonnet-5-6")

    statusline = session.status(model={"id": "claude-fable-5-2"})

    assert FABLE_FIGURE in statusline
    assert FABLE_FIGURE in session.prompt()


def test_a_refusal_in_an_interactive_session_is_recorded(claude, scratch):
    claude.serve([Reply(refused=("seven_day_opus", soon(2 * DAY)))])
    claude.install()
    terminal = claude.interactive("--model", "opus")

    terminal.type("work")

    assert eventually(lambda: refused_models(scratch), terminal.screen) == ["opus"]


def test_the_statusline_records_a_refusal_only_once(session, scratch):
    limits = {"status": "rejected", "resetsAt": soon(HOUR), "rateLimitType": "seven_day_opus"}
    session.add({"type": "assistant", "message": {"usage": {}}, "quotaLimits": limits})
    session.status()
    assert refused_models(scratch) == ["opus"]
    [stored] = scratch.home.rglob("refusals.json")
    stored.unlink()

    session.status()

    assert refused_models(scratch) == []
