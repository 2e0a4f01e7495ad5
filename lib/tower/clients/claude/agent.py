"""Claude Code under the loop: a fresh `claude -p` that brings Tower's hooks and compaction point with it."""

from __future__ import annotations

import json
import os
import signal

from tower.clients import agent, wiring
from tower.clients.agent import Launch, Setup
from tower.clients.claude import (
    arguments,
    auth,
    billing,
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
        self._given = arguments.Arguments(setup.arguments, setup.project)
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
        return (
            billing.source({"--settings": self._given.settings, **by_path}, os.environ) or self._keyed_login
        )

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
        own = arguments.merged(own, self._given.settings)
        if _WATCHDOG in settings.environment(layers, {}):
            own = arguments.merged(own, {"env": {_WATCHDOG: "0"}})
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
