"""What the settings in force mean for Tower's own entries, for the doctor."""

from __future__ import annotations

import os
from typing import Any

from tower.clients import wiring
from tower.clients.claude import compaction, settings
from tower.clients.claude.install import HOOKS_OFF, STATUSLINE
from tower.clients.claude.settings import SettingsFile
from tower.core.json_fields import (
    Json,
    as_object,
    as_str,
    get_object,
)
from tower.core.session_state import ContextUsage

_MANAGED_ONLY = "allowManagedHooksOnly"


class SettingsInForce:
    def __init__(self, found: list[SettingsFile]) -> None:
        self.files = [file for file in found if not file.faults]
        self.layers = [file.settings for file in self.files]
        self.environment = settings.environment(self.layers, dict(os.environ))

    def hooks(self) -> list[tuple[str, wiring.WiredHook]]:
        """Tower's, each with its file."""
        return [(file.path, entry) for file in self.files for entry in wiring.wired_hooks(file.settings)]

    def statuslines(self) -> list[tuple[str, Json]]:
        """Anyone's. Only the first runs."""
        return [(path, as_object(line)) for path, line in self._values(STATUSLINE)]

    def silencer(self) -> tuple[str, str] | None:
        """The file, and the setting in it, that keep the user's hooks from running."""
        if self.files and self.files[0].managed and self.layers[0].get(_MANAGED_ONLY) is True:
            return self.files[0].path, _MANAGED_ONLY
        return next(((path, HOOKS_OFF) for path, off in self._values(HOOKS_OFF)[:1] if off), None)

    def model(self) -> str:
        chosen = (as_str(model) for _, model in self._values("model"))
        return self.environment.get("ANTHROPIC_MODEL") or next(chosen, "")

    def window(self, model: str) -> int | str | None:
        return compaction.chosen_window(model, self.layers, self.environment)

    def models_with_own_window(self) -> list[str]:
        entries = (entry for layer in self.layers for entry in get_object(layer, "modelSettings").items())
        return sorted({model for model, own in entries if compaction.WINDOW_SETTING in as_object(own)})

    def compaction_settings(self) -> Json:
        """Return one settings file that makes the same choices about compaction as all those in force."""
        by_model = {
            model: {compaction.WINDOW_SETTING: self.window(model) or compaction.AUTO}
            for model in self.models_with_own_window()
        }
        variables = {
            name: self.environment[name]
            for name in compaction.VARIABLES_THAT_MOVE_THE_POINT
            if name in self.environment
        }
        copy: Json = {"modelSettings": by_model, "env": variables}
        if isinstance(window := self.window(""), int):
            copy[compaction.WINDOW_SETTING] = window
        if self.model():
            copy["model"] = self.model()
        for _, enabled in self._values(compaction.ENABLED_SETTING)[:1]:
            copy[compaction.ENABLED_SETTING] = enabled
        return copy

    def window_source(self, model: str) -> str | None:
        """Return the variable or the file that chooses this model's compaction window."""
        for name in (compaction.WINDOW_VARIABLE, compaction.FLAG_WINDOW_VARIABLE):
            if compaction.chosen_window(model, [], {name: self.environment.get(name, "")}):
                return name
        return next(
            (file.path for file in self.files if compaction.chosen_window(model, [file.settings], {})), None
        )

    def point(self, model: str, client_version: str) -> int:
        return compaction.point(
            ContextUsage(0, 0, model, None, client_version), self.layers, self.environment
        )

    def _values(self, key: str) -> list[tuple[str, Any]]:
        return [(file.path, file.settings[key]) for file in self.files if key in file.settings]
