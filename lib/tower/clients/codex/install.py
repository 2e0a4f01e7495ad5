"""Tower's entries in Codex's hooks.json."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tower.clients import wiring
from tower.clients.codex import home
from tower.core.json_fields import Json

HOW_TO_TRUST = "start codex, type /hooks, and trust each of Tower's"


def path() -> str:
    return os.path.join(home.config_dir(), "hooks.json")


class CodexEntries:
    def misshapen(self, current: Json) -> str | None:
        return wiring.hook_table_problem(current)

    def add(self, current: Json, site: wiring.Installation) -> Json:
        return wiring.add_hooks(current, wiring.CODEX_HOOKS, site)

    def remove(self, current: Json, before: Json, after: Json) -> Json:
        return wiring.remove_hooks(current, before)

    def differences(self, old: Json, new: Json) -> dict[str, str | None]:
        return {"hooks": wiring.describe_hook_change(old, new)}

    def obstacles(self, installed: Json) -> Iterator[str]:
        yield f"Codex skips a hook until you trust it, which Tower never does for you: {HOW_TO_TRUST}."
