"""Putting Tower's hooks into the `hooks` table that both clients have, and taking them out."""

from __future__ import annotations

from typing import Any

from tower.clients import wired, wiring
from tower.core import json_fields, text
from tower.core.json_fields import Json

KEY = "hooks"


def misshapen(settings: Json) -> str | None:
    """Why no hook can be added to these settings without losing something."""
    table = settings.get(KEY, {})
    if not isinstance(table, dict):
        return f"{KEY} must be an object"
    ours = {hook.event for hook in wiring.CLAUDE_HOOKS}
    wrong = (event for event, groups in table.items() if event in ours and not isinstance(groups, list))
    return next((f"{KEY}.{event} must be a list" for event in wrong), None)


def add(settings: Json, hooks: tuple[wiring.Hook, ...], site: wiring.Site) -> Json:
    """Tower's groups go last or, since Codex trusts a hook by its position, where they already are."""
    table = json_fields.obj(settings.get(KEY))
    revised = _others(table, {})
    for event, own in wiring.groups(hooks, site).items():
        groups, others = table.get(event, []), revised.get(event, [])
        place = next((n for n, group in enumerate(groups) if not _without_ours([group])), len(others))
        revised[event] = [*others[:place], *own, *others[place:]]
    return settings | {KEY: revised}


def remove(settings: Json, before: Json) -> Json:
    """What this leaves empty goes too, unless it was in the file `before` Tower came."""
    if not any(wired.entries(settings)):
        return settings
    table = _others(settings[KEY], json_fields.obj(before.get(KEY)))
    revised = settings | {KEY: table}
    if not table and KEY not in before:
        del revised[KEY]
    return revised


def difference(old: Json, new: Json) -> str | None:
    """What happened to Tower's hooks, in words."""
    was, now = ([(it.hook.event, it.fields) for it in wired.entries(settings)] for settings in (old, new))
    if old.get(KEY) == new.get(KEY):
        return None
    verb = "updated" if was and now else "added" if now else "removed"
    return f"{len(now or was)} {verb}, on {text.plural(len(dict(now or was)), 'event')}"


def _others(table: Json, before: Json) -> Json:
    revised = {}
    for event, groups in table.items():
        kept = _without_ours(groups) if isinstance(groups, list) else groups
        if kept or kept == groups or event in before:
            revised[event] = kept
    return revised


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        hooks = json_fields.items(json_fields.obj(group).get(KEY))
        others = [hook for hook in hooks if not wired.command(hook)]
        if others == hooks:
            kept.append(group)
        elif others:
            kept.append(group | {KEY: others})
    return kept
