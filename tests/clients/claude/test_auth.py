import pytest

from tests.support.logins import claude_login
from tower.clients.claude import auth
from tower.core.errors import TowerError


def test_a_subscriber_has_a_plan_and_asking_costs_no_request(claude, scratch, monkeypatch):
    api = claude.serve()
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
    claude_login(scratch, scratch.home / ".claude")

    login = auth.status()

    assert login == auth.Login(True, "claude.ai", "Max 5x") and login.subscription
    assert api.requests == []


def test_being_logged_out_is_an_answer_and_no_error(claude, monkeypatch):
    claude.serve()
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")

    assert auth.status() == auth.Login(False, "none", None)


def test_a_missing_client_is_named():
    with pytest.raises(TowerError, match="`claude auth status` cannot be run: No such file"):
        auth.status()


def test_a_client_that_crashes_is_not_taken_for_logged_out(scratch):
    scratch.fake("claude", "raise SystemExit(7)")

    with pytest.raises(TowerError, match="exit status 7"):
        auth.status()
