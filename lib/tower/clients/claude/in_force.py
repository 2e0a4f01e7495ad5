"""The settings that a Claude Code started in some folder really loads, and what they mean for Tower."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from tower.clients import settings_file, wired
from tower.clients.claude import compaction, home, settings, validity
from tower.clients.claude.entries import HOOKS_OFF, STATUSLINE
from tower.core import loose
from tower.core.loose import Json
from tower.core.marks import Usage

_MANAGED_ONLY = "allowManagedHooksOnly"


class File(NamedTuple):
    path: str
    settings: Json
    faults: tuple[str, ...] = ()  # Why the client skips it.
    slips: tuple[str, ...] = ()  # Entries that it skips.

    @property
    def managed(self) -> bool:
        return self.path == settings.paths("")[0]


def files(folder: str, project: str) -> Iterator[File]:
    """Those that exist, strongest first. Below a project's root, its local settings count as well."""
    managed, local, *weaker = settings.paths(folder)
    every = [managed, local, home.local_settings(project), *weaker]
    for path in {os.path.realpath(path): path for path in every if os.path.exists(path)}.values():
        try:
            loaded = settings_file.load(path)
        except settings_file.Unreadable as error:
            yield File(path, {}, (str(error).removeprefix(path).lstrip(", "),))
        else:
            yield File(path, loaded, tuple(validity.known_faults(loaded)))


class InForce:
    def __init__(self, found: list[File]) -> None:
        self.files = [file for file in found if not file.faults]
        self.layers = [file.settings for file in self.files]
        self.environment = settings.environment(self.layers, dict(os.environ))

    def hooks(self) -> list[tuple[str, wired.Entry]]:
        """Tower's, each with its file."""
        return [(file.path, entry) for file in self.files for entry in wired.entries(file.settings)]

    def statuslines(self) -> list[tuple[str, Json]]:
        """Anyone's. Only the first runs."""
        return [(path, loose.obj(line)) for path, line in self._values(STATUSLINE)]

    def silencer(self) -> tuple[str, str] | None:
        """The file, and the setting in it, that keep the user's hooks from running."""
        if self.files and self.files[0].managed and self.layers[0].get(_MANAGED_ONLY) is True:
            return self.files[0].path, _MANAGED_ONLY
        return next(((path, HOOKS_OFF) for path, off in self._values(HOOKS_OFF)[:1] if off), None)

    def model(self) -> str:
        chosen = (loose.text(model) for _, model in self._values("model"))
        return self.environment.get("ANTHROPIC_MODEL") or next(chosen, "")

    def window(self) -> int | None:
        return compaction.window_set(self.model(), self.layers, self.environment)

    def window_source(self) -> str | None:
        """The variable or the file that the window comes from."""
        for name in (compaction.WINDOW_VARIABLE, compaction.TOLD_VARIABLE):
            if compaction.window_set("", [], {name: self.environment.get(name, "")}):
                return name
        return next(
            (it.path for it in self.files if compaction.window_set(self.model(), [it.settings], {})), None
        )

    def point(self) -> int:
        return compaction.point(Usage(0, 0, self.model()), self.layers, self.environment)

    def _values(self, key: str) -> list[tuple[str, Any]]:
        return [(file.path, file.settings[key]) for file in self.files if key in file.settings]
