"""Asking Claude Code who is logged in. Tower never opens the credentials."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from tower.clients import probe
from tower.clients.claude import home
from tower.core.errors import TowerError
from tower.core.json_fields import get_str, parse_object
from tower.core.quota import Account

_COMMAND = "claude auth status"
_TIMEOUT = 30
_SUBSCRIPTION_METHODS = ("claude.ai", "oauth_token")
_VARIABLES_THAT_PICK_A_LOGIN = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY")


class Login(NamedTuple):
    logged_in: bool
    method: str  # In the client's words: "claude.ai", "oauth_token", "api_key", "third_party", "none", ...
    plan: str | None  # Such as "Max 5x". A token or a key has no plan.
    key_source: str | None = None  # The variable or setting that supplies an API key, even beside a login.

    @property
    def subscription(self) -> bool:
        """Whether this is a subscriber's login."""
        return self.logged_in and self.method in _SUBSCRIPTION_METHODS


def status(cwd: str | None = None, env: Mapping[str, str] | None = None) -> Login:
    """Return the login of a client started in `cwd`, with `env` as its whole environment.

    Asking takes about a second, and no tokens. Raise `TowerError` if the client gives no usable answer.
    """
    argv = [*_COMMAND.split(), "--json"]
    with probe.started(argv, name=_COMMAND, timeout=_TIMEOUT, cwd=cwd, env=env) as client:
        answer = client.answer()
    report = parse_object(answer.output)
    logged_in = report.get("loggedIn")
    # The exit status is no guide: a client that is logged out gives a proper answer, and exits with 1.
    if not isinstance(logged_in, bool):
        raise TowerError(f"`{_COMMAND}` gave no usable answer (exit status {answer.status})")
    plan = get_str(report, "planTier") or get_str(report, "subscriptionType")
    return Login(
        logged_in=logged_in,
        method=get_str(report, "authMethod"),
        plan=plan.replace("_", " ").capitalize() or None,
        key_source=get_str(report, "apiKeySource") or None,
    )


def status_of(account: Account) -> Login:
    """Return the login in any account's config folder. The client is started outside every project."""
    return status(os.sep, environment_of(account))


def environment_of(account: Account) -> dict[str, str]:
    """Return the whole environment in which a client uses this account, wherever it is started."""
    env = dict(os.environ)
    if account.name == home.account().name:
        if env.get("CLAUDE_CONFIG_DIR"):
            env["CLAUDE_CONFIG_DIR"] = home.config_dir()  # The user's value may be a relative path.
        return env

    for name in _VARIABLES_THAT_PICK_A_LOGIN:
        env.pop(name, None)
    if account.name != "default":
        if not os.path.isdir(account.name):  # The client would create the folder.
            raise TowerError(f"the config folder {account.name} is gone")
        env["CLAUDE_CONFIG_DIR"] = account.name
    return env
