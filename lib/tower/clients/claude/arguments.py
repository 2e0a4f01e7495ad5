"""What the user's own arguments for Claude Code mean to the loop."""

from __future__ import annotations

import itertools
import os
import re

from tower.clients import agent, settings_file
from tower.core.errors import Status, TowerError
from tower.core.json_fields import (
    Json,
    get_str,
)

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
