"""Tower's entries in Codex's hooks.json."""

from __future__ import annotations

from tower.clients import hook_table, wiring
from tower.core.loose import Json

HOW_TO_TRUST = (
    "Codex skips hooks until you trust them: start codex, type /hooks, and trust each of Tower's. "
    "Tower never does that for you."
)


class Entries:
    def misshapen(self, current: Json) -> str | None:
        return hook_table.misshapen(current)

    def add(self, current: Json, site: wiring.Site) -> Json:
        return hook_table.add(current, wiring.CODEX_HOOKS, site)

    def remove(self, current: Json, before: Json, after: Json) -> Json:
        return hook_table.remove(current, before)

    def differences(self, old: Json, new: Json) -> dict[str, str | None]:
        return {"hooks": hook_table.difference(old, new)}
