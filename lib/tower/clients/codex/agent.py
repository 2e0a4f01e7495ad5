"""Codex under the loop: a fresh `codex exec` in its sandbox. Nothing here relies on its hooks."""

from __future__ import annotations

import os
import sys
from itertools import islice

from tower.clients import agent, probe
from tower.clients.agent import Launch, Setup
from tower.clients.codex import compaction, home, hooks, recent, rollout, stream
from tower.core import json_fields
from tower.core.errors import Status, TowerError
from tower.core.json_fields import (
    Json,
    as_str,
    get_count,
    get_object,
    get_str,
)
from tower.core.loop_terms import Terms
from tower.core.quota import Account, Reading
from tower.store import files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


_KEY_VARIABLE = "CODEX_API_KEY"  # `codex exec` prefers it to a login. It ignores OPENAI_API_KEY beside one.
_NO_SANDBOX = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
_RECENT_FILES, _RECENT_RECORDS = 5, 20


class Codex:
    name, title, reports_cost = home.NAME, home.TITLE, False
    account_variable = "CODEX_HOME"
    guidance = (
        "You may be stopped without warning, so bring the handoff up to date after every step. "
        "Git is read-only here."
    )

    def __init__(self, setup: Setup) -> None:
        self._setup, self._given = setup, setup.arguments
        self._keyed_login = False
        chosen = [get_str(self._config(), "model"), *agent.values(self._given, "-m", "--model")]
        self.model = chosen[-1] or None

    def inspect(self) -> list[str]:
        agent.require(home.NAME, home.HOW_TO_GET)
        if "--ephemeral" in self._given:
            raise TowerError(
                "with --ephemeral Codex records no quota for the loop to follow", status=Status.USAGE
            )
        if self.billing():  # `codex login status` fails with a custom provider that works.
            return []
        name = "codex login status"
        try:
            with probe.started(name.split(), name=name, timeout=30, with_stderr=True) as client:
                answer = client.answer()
        except TowerError as error:
            return [f"Codex's login could not be checked: {error}."]
        if answer.status != 0:
            raise TowerError("Codex is not logged in", hint="codex login", status=Status.NO_SUBSCRIPTION)
        self._keyed_login = b"API key" in answer.output
        return []

    def billing(self) -> str | None:
        provider = get_str(self._config(), "model_provider")
        if provider not in ("", "openai"):
            return f'model_provider = "{provider}"'
        if "--oss" in self._given:
            return "--oss"
        if os.environ.get(_KEY_VARIABLE, "").strip():
            return _KEY_VARIABLE
        return "the API key that it is logged in with" if self._keyed_login else None

    def account(self) -> Account:
        return home.account()

    def readings(self) -> dict[str, Reading]:
        newest = recent.rollouts(home.config_dir(), _RECENT_FILES)
        account = home.account()
        own = (file.path for file in newest if not home.is_of_another_login(file.path, account))
        readable = (path for path in own if os.access(path, os.R_OK))
        records = (it for path in readable for it in islice(rollout.backwards(path), _RECENT_RECORDS))
        return {
            window: Reading(*figure, int(record.at))
            for record in sorted(records, key=lambda it: it.at)
            if record.pool is None
            for window, figure in record.figures.items()
        }

    def own_rules(self) -> list[str]:
        return hooks.own_rules(self._setup.project, self._setup.project)

    def launch(self, terms: Terms, budget: float | None) -> Launch:
        env = os.environ | terms.environment()
        if limit := get_count(self._config(), compaction.LIMIT_SETTING):
            env[compaction.TOLD_VARIABLE] = str(limit)
        reader = stream.CodexStream(lambda window: compaction.point(window, env), bool(self.model))
        return Launch([home.NAME, "exec", *self._defaults(), *self._given, "-"], env, reader)

    def _defaults(self) -> list[str]:
        """Codex rejects a flag that is given twice, so each of the user's takes the place of ours."""
        overridden = {word.partition("=")[0].strip() for word in agent.values(self._given, "-c", "--config")}
        unbounded = any(flag in self._given for flag in _NO_SANDBOX)
        own_sandbox = agent.values(self._given, "-s", "--sandbox") or "sandbox_mode" in overridden
        words = [flag for flag in ("--json", "--skip-git-repo-check") if flag not in self._given]
        words += [] if own_sandbox or unbounded else ["-s", "workspace-write"]
        return words + ([] if "--approve-for-me" in self._given else ["-c", 'approval_policy="never"'])

    def _config(self) -> json_fields.Json:
        return in_force(self._setup.project, self._given)


make = Codex


def in_force(project: str, arguments: list[str]) -> Json:
    """Top-level keys: the user's file, its profile, the project's file, then `-c`."""
    flags = dict(map(_override, agent.values(arguments, "-c", "--config")))
    users = _read(os.path.join(home.config_dir(), "config.toml"))
    chosen = [users.get("profile"), flags.get("profile"), *agent.values(arguments, "-p", "--profile")]
    profile = next(filter(None, map(as_str, reversed(chosen))), "")
    if profile:
        users |= get_object(users.get("profiles"), profile)
        users |= _read(os.path.join(home.config_dir(), f"{profile}.config.toml"))
    projects = _read(os.path.join(project, ".codex", "config.toml"))
    projects.pop("model_provider", None)  # Codex lets no project choose that.
    return users | projects | flags


def _read(path: str) -> Json:
    try:
        return tomllib.loads(files.read_text(path) or "")
    except tomllib.TOMLDecodeError as error:
        raise TowerError(f"{path}: {error}", status=Status.USAGE) from error


def _override(word: str) -> tuple[str, object]:
    """A value that is not TOML is taken as text, as Codex takes it."""
    key, _, value = word.partition("=")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()
