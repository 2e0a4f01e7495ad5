"""Adding Tower's hooks to Codex's hooks.json, and removing them. Nothing here writes a file."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tower.clients import wiring
from tower.clients.codex import home
from tower.core.json_fields import Json

HOW_TO_TRUST = "start codex, type /hooks, and trust each of Tower's hooks"


def hooks_path() -> str:
    return os.path.join(home.config_dir(), "hooks.json")


class CodexEntries:
    """Tower's entries in hooks.json. `install.targets.ClientEntries` describes each method."""

    def shape_problem(self, current: Json) -> str | None:
        return wiring.hook_table_problem(current)

    def add(self, current: Json, installation: wiring.Installation) -> Json:
        return wiring.add_hooks(current, wiring.CODEX_HOOKS, installation)

    def remove(self, current: Json, before: Json, after: Json) -> Json:
        return wiring.remove_hooks(current, before)

    def describe_changes(self, old: Json, new: Json) -> dict[wiring.EntryKind, str | None]:
        return {"hooks": wiring.describe_hook_change(old, new)}

    def warnings(self, installed: Json) -> Iterator[str]:
        yield f"Codex skips a hook until you trust it. Tower never does that for you, so {HOW_TO_TRUST}."
