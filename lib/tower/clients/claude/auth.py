"""Who is logged in to Claude Code, by its own account. Tower never opens the credentials."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from tower.clients import probe
from tower.clients.claude import home
from tower.core.errors import TowerError
from tower.core.json_fields import (
    get_str,
    parse_object,
)
from tower.core.quota import Account

_NAME = "claude auth status"
_TIMEOUT = 30
_SUBSCRIPTIONS = ("claude.ai", "oauth_token")


class Login(NamedTuple):
    logged_in: bool
    method: str  # In the client's words: "claude.ai", "oauth_token", "api_key", "third_party", "none", ...
    plan: str | None  # Such as "Max 5x". A token or a key has none.
    key_source: str | None = None  # The variable or setting that supplies an API key, even beside a login.

    @property
    def subscription(self) -> bool:
        return self.logged_in and self.method in _SUBSCRIPTIONS


def status(cwd: str | None = None, env: Mapping[str, str] | None = None) -> Login:
    """Takes about a second, and no tokens. `env` is the whole environment. Raises `TowerError`."""
    argv = [home.NAME, "auth", "status", "--json"]
    with probe.started(argv, name=_NAME, timeout=_TIMEOUT, cwd=cwd, env=env) as client:
        answer = client.answer()
    said = parse_object(answer.output)
    if not isinstance(said.get("loggedIn"), bool):  # Logged out is status 1, with a proper answer.
        raise TowerError(f"`{_NAME}` gave no usable answer (exit status {answer.status})")
    plan = get_str(said, "planTier") or get_str(said, "subscriptionType")
    return Login(
        logged_in=said["loggedIn"],
        method=get_str(said, "authMethod"),
        plan=plan.replace("_", " ").capitalize() or None,
        key_source=get_str(said, "apiKeySource") or None,
    )


def status_of(account: Account) -> Login:
    """The login in any config folder, asked from outside every project."""
    return status(os.sep, environment_of(account))


def environment_of(account: Account) -> dict[str, str]:
    """Return the whole environment in which a client started anywhere uses this account."""
    env = dict(os.environ)
    if account.name != home.account().name:
        for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY"):
            env.pop(name, None)
        if account.name != "default":
            if not os.path.isdir(account.name):  # The client would make it.
                raise TowerError(f"{account.name} is gone")
            env["CLAUDE_CONFIG_DIR"] = account.name
    elif env.get("CLAUDE_CONFIG_DIR"):
        env["CLAUDE_CONFIG_DIR"] = home.config_dir()  # It may be relative.
    return env
