import pytest

from tests.support.logins import claude_login
from tower.clients.claude import auth
from tower.core.errors import TowerError


def test_a_subscribers_plan_is_found_without_a_request(claude, scratch, monkeypatch):
    api = claude.serve()
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
    claude_login(scratch, scratch.home / ".claude")

    login = auth.status()

    assert login == auth.Login(logged_in=True, method="claude.ai", plan="Max 5x")
    assert login.subscription
    assert api.requests == []


def test_being_logged_out_is_an_answer_and_not_an_error(claude, monkeypatch):
    claude.serve()
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")

    assert auth.status() == auth.Login(logged_in=False, method="none", plan=None)


def test_the_error_for_a_missing_client_names_the_command():
    with pytest.raises(TowerError, match="`claude auth status` cannot be run: No such file"):
        auth.status()


def test_a_client_that_crashes_is_not_taken_for_logged_out(scratch):
    scratch.fake("claude", "raise SystemExit(7)")

    with pytest.raises(TowerError, match="exit status 7"):
        auth.status()
