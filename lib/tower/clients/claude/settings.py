"""Reading Claude Code's settings files."""

from __future__ import annotations

import os
import sys

from tower.clients.claude import home
from tower.core import loose
from tower.core.loose import Json
from tower.store import files


def paths(folder: str) -> list[str]:
    """The files that apply to a client started in `folder`, strongest first."""
    managed = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    return [
        os.path.join(managed, "managed-settings.json"),
        home.local_settings(folder),
        os.path.join(folder, ".claude", "settings.json"),
        home.user_settings(),
    ]


def by_path(folder: str) -> dict[str, Json]:
    """What those files say. Like the client, this takes nothing from one that it cannot read or parse."""
    found = (path for path in paths(folder) if os.path.isfile(path) and os.access(path, os.R_OK))
    return {path: loose.parse(files.read_bytes(path) or b"") for path in found}


def layers(folder: str) -> list[Json]:
    return list(by_path(folder).values())


def rules(settings: list[Json], kind: str = "allow") -> list[str]:
    lists = (loose.items(loose.obj(layer.get("permissions")).get(kind)) for layer in settings)
    return [rule for listed in lists for rule in listed if isinstance(rule, str)]


def environment(settings: list[Json], inherited: dict[str, str]) -> dict[str, str]:
    """The environment as the client sees it once its settings have added theirs."""
    merged = dict(inherited)
    for layer in reversed(settings):
        merged.update({name: str(value) for name, value in loose.obj(layer.get("env")).items()})
    return merged
