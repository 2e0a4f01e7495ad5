"""Claude Code under the loop: a fresh `claude -p` that brings Tower's hooks and compaction point with it."""

from __future__ import annotations

import itertools
import json
import os
import re
import signal
from collections.abc import Mapping

from tower.clients import agent, settings_file, wiring
from tower.clients.agent import Launch, Setup
from tower.clients.claude import (
    auth,
    compaction,
    home,
    install,
    models,
    permissions,
    settings,
    stream,
    usage_lookup,
)
from tower.clients.lookups import Lookups
from tower.core.errors import Status, TowerError
from tower.core.json_fields import (
    Json,
    get_object,
    get_str,
)
from tower.core.loop_terms import Terms
from tower.core.quota import Account, Reading
from tower.store import files, paths
from tower.store.config import Config

_WATCHDOG = "CLAUDE_CODE_RETRY_WATCHDOG"  # Makes the client sleep at a wall, unseen.
_NOT_INHERITED = (_WATCHDOG, "CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR")
_PROTOCOL = (
    "Edit(.tower/handoff.md)",
    "Edit(.tower/signal)",
    "Edit(.tower/notes/**)",
    permissions.SEARCH_RULE,
)
_SEARCH = "To find what an earlier session saw or did, run `tower search WORDS` in the shell."
_ASKING_NOBODY = ("bypassPermissions", "auto")


class Claude:
    name, title, reports_cost = home.NAME, home.TITLE, True
    account_variable = "CLAUDE_CONFIG_DIR"

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._given = Arguments(setup.arguments, setup.project)
        self.guidance = _SEARCH if Config(setup.project).search_offer else ""
        self._keyed_login: str | None = None
        self.model = self._chosen_model()

    def inspect(self) -> list[str]:
        agent.require(home.NAME, home.HOW_TO_GET)
        if fault := next(iter(settings.known_faults(self._given.settings)), None):
            raise TowerError(
                f"the client would skip --settings, and Tower's with it: {fault}", status=Status.USAGE
            )
        remarks = [] if self.billing() else self._inspect_login()
        found = settings.found(self._setup.project)
        remarks += [f"Claude Code will skip {it.path}: {it.faults[0]}" for it in found if it.faults]
        layers = self._layers()
        allowed = [*settings.rules(layers), *self._given.allowed()]
        if not (self._setup.check or self._given.mode() in _ASKING_NOBODY or permissions.lets_build(allowed)):
            flag = f"--allowedTools '{permissions.for_building(self._setup.project)}'"
            remarks.append(f"No rule lets Claude run a build or a test. To allow one, add: -- {flag}")
        if any(layer.get(install.HOOKS_OFF) is True for layer in layers):
            remarks.append(f"{install.HOOKS_OFF} is set, so Claude will get no notices and no rules.")
        return remarks

    def _inspect_login(self) -> list[str]:
        try:
            login = auth.status(
                self._setup.project, settings.environment([self._given.settings], dict(os.environ))
            )
        except TowerError as error:
            return [f"Claude's login could not be checked: {error}."]
        if not login.logged_in:
            raise TowerError(
                "Claude Code is not logged in", hint="claude auth login", status=Status.NO_SUBSCRIPTION
            )
        if login.key_source or not login.subscription:
            self._keyed_login = login.key_source or f"its login ({login.method})"
        return []

    def billing(self) -> str | None:
        """A file that the client should skip counts too, since a wrong guess here costs money."""
        by_path = {file.path: file.settings for file in settings.found(self._setup.project)}
        return source({"--settings": self._given.settings, **by_path}, os.environ) or self._keyed_login

    def account(self) -> Account | None:
        return None if self.billing() else home.account()

    def readings(self) -> dict[str, Reading]:
        account = self.account()
        if account is None or not usage_lookup.may_ask(account, Config(self._setup.project)):
            return {}
        return usage_lookup.readings(Lookups().answered(usage_lookup.question(account)))

    def own_rules(self) -> None:
        return None

    def launch(self, terms: Terms, budget: float | None) -> Launch:
        env = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        own = self._settings(env)
        path = os.path.join(self._setup.private, "claude-settings.json")
        files.replace(path, json.dumps(own, indent=2).encode(), durable=False)
        argv = [home.NAME, "-p", "--output-format", "stream-json", "--verbose", "--settings", path]
        argv += [] if self._given.mode() else ["--permission-mode", "acceptEdits"]
        argv += self._given.words
        argv += [] if budget is None else ["--max-budget-usd", f"{budget:.4f}"]
        layers = [own, *settings.layers(self._setup.project)]
        seen = settings.environment(layers, env)
        reader = stream.ClaudeStream(
            lambda usage: compaction.point(usage, layers, seen), self.model is not None, seen
        )
        # Only after an interrupt does the client still report what the session cost.
        stop = signal.SIGTERM if budget is None else signal.SIGINT
        return Launch(argv, env | terms.environment(), reader, stop)

    def _settings(self, env: dict[str, str]) -> Json:
        """Tower's, under the user's. Adds to `env` what the hooks could not otherwise see of them."""
        layers = self._layers()
        allow = [*_PROTOCOL, permissions.for_file("Read", os.path.join(paths.config_dir(), "rules.md"))]
        allow += permissions.for_command(self._setup.check) if self._setup.check else []
        own: Json = {
            "hooks": wiring.hook_groups(wiring.CLAUDE_HOOKS, wiring.this_installation()),
            "permissions": {"allow": allow},
        }
        flag = self._given.last("--autocompact")
        if not (flag or install.has_chosen_a_point([*layers, {"env": env}])):
            own[compaction.WINDOW_SETTING] = compaction.DEFAULT_POINT + compaction.RESERVE
        own = merged(own, self._given.settings)
        if _WATCHDOG in settings.environment(layers, {}):
            own = merged(own, {"env": {_WATCHDOG: "0"}})
        told = {compaction.TOLD_VARIABLE: flag}
        if window := compaction.chosen_window(self._given.last("--model"), [own], told):
            env[compaction.TOLD_VARIABLE] = str(window)
        return own

    def _layers(self) -> list[Json]:
        """Read afresh, since the settings can change in the night."""
        return [self._given.settings, *settings.layers(self._setup.project)]

    def _chosen_model(self) -> str | None:
        layers = self._layers()
        variable = settings.environment(layers, dict(os.environ)).get("ANTHROPIC_MODEL", "")
        choices = (
            self._given.last("--model"),
            variable,
            *(get_str(it, "model") for it in layers),
        )
        chosen = next(filter(None, choices), "")
        return None if chosen.startswith("opusplan") else models.family(chosen)  # That one is two models.


make = Claude


_NEEDED = {"--output-format": "stream-json", "--input-format": "text"}
_ALLOW = ("--allowedTools", "--allowed-tools")
_RULE = re.compile(r"\w+(?:\([^)]*\))?")


class Arguments:
    """`--settings` is taken out, to be merged with Tower's: the client heeds only the last one."""

    def __init__(self, given: list[str], project: str) -> None:
        for flag, needed in _NEEDED.items():
            if set(agent.values(given, flag)) - {needed}:
                raise TowerError(
                    f"the loop needs {flag} {needed}", hint=f"leave {flag} out", status=Status.USAGE
                )
        self.words = [
            word
            for before, word in zip(["", *given], given)
            if before != "--settings" and word.partition("=")[0] != "--settings"
        ]
        self.settings: Json = {}
        for value in agent.values(given, "--settings"):
            self.settings = merged(self.settings, _settings(value, project))

    def last(self, flag: str) -> str:
        return next(reversed(agent.values(self.words, flag)), "")

    def mode(self) -> str:
        """The permission mode that the user chose, if any."""
        if "--dangerously-skip-permissions" in self.words:
            return "bypassPermissions"
        in_settings = get_str(self.settings.get("permissions"), "defaultMode")
        return self.last("--permission-mode") or in_settings

    def allowed(self) -> list[str]:
        lists = agent.values(self.words, *_ALLOW)
        for position, word in enumerate(self.words):
            if word in _ALLOW:
                lists += itertools.takewhile(lambda it: not it.startswith("-"), self.words[position + 2 :])
        return [rule for listed in lists for rule in _RULE.findall(listed)]


def merged(weaker: Json, stronger: Json) -> Json:
    """Lists are joined, as the client joins those of its settings files."""
    both = dict(weaker)
    for key, value in stronger.items():
        if isinstance(value, dict) and isinstance(both.get(key), dict):
            value = merged(both[key], value)
        elif isinstance(value, list) and isinstance(both.get(key), list):
            value = both[key] + value
        both[key] = value
    return both


def _settings(value: str, project: str) -> Json:
    try:
        if value.lstrip().startswith("{"):
            return settings_file.parse(os.fsencode(value), "--settings").settings
        path = os.path.join(project, os.path.expanduser(value))
        if (raw := settings_file.read(path)) is None:
            raise TowerError(f"--settings {path} does not exist", status=Status.USAGE)
        return settings_file.parse(raw, path).settings
    except settings_file.Unreadable as error:
        raise TowerError(str(error), status=Status.USAGE) from error


_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR")
_CLOUDS = tuple(
    f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS", "MANTLE")
)
_HELPER = "apiKeyHelper"


def source(layers: Mapping[str, Json], inherited: Mapping[str, str]) -> str | None:
    """`layers` are settings by where they come from, strongest first."""
    places = {f" in {name}": get_object(layer, "env") for name, layer in layers.items()} | {"": inherited}
    for name in (*_KEYS, *_CLOUDS):
        place, value = next(((at, str(env[name])) for at, env in places.items() if name in env), ("", ""))
        if value.strip() if name in _KEYS else compaction.is_on(value):
            return name + place
    return next((f"{_HELPER} in {name}" for name, layer in layers.items() if layer.get(_HELPER)), None)
