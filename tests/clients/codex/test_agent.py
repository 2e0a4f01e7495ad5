import pytest

from tower.clients.agent import Setup
from tower.clients.codex.agent import CodexAgent


def inspected(scratch, login_status):
    scratch.fake("codex", f"import sys; print({login_status!r}, file=sys.stderr)")
    agent = CodexAgent(Setup(str(scratch.project), [], None, str(scratch.root)))
    agent.inspect()
    return agent


@pytest.mark.parametrize(
    ("login_status", "source"),
    [
        ("Logged in using Amazon Bedrock AWS access keys", "AWS keys"),
        ("Logged in using Amazon Bedrock API key", "AWS keys"),
        ("Logged in using workload identity", "workload identity"),
        ("Logged in using something new", "not a ChatGPT plan"),
    ],
)
def test_a_login_that_is_no_plans_is_billed(scratch, login_status, source):
    assert source in inspected(scratch, login_status).billing()


@pytest.mark.parametrize("method", ["ChatGPT", "access token", "personal access token"])
def test_a_plans_login_is_not_billed(scratch, method):
    assert inspected(scratch, f"Logged in using {method}").billing() is None


def test_workload_identity_in_the_environment_is_billed_beside_a_plans_login(scratch, monkeypatch):
    monkeypatch.setenv("OPENAI_FEDERATION_RULE_ID", "made-up")

    assert inspected(scratch, "Logged in using ChatGPT").billing() == "OPENAI_FEDERATION_RULE_ID"
