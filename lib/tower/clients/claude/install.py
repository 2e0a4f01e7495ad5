"""Tower's entries in a Claude Code settings file: hooks, statusline, compaction point and one allow rule."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from tower.clients import wiring
from tower.clients.claude import compaction, settings
from tower.clients.claude.compaction import RESERVE, WINDOW_SETTING
from tower.clients.claude.permissions import SEARCH_RULE
from tower.core.json_fields import (
    Json,
    as_object,
    get_list,
    get_object,
    get_str,
)
from tower.store import statusline_runs

STATUSLINE = "statusLine"
POINTS = range(compaction.SMALLEST_WINDOW - RESERVE, compaction.LARGEST_WINDOW - RESERVE + 1)
HOOKS_OFF = "disableAllHooks"
_PERMISSIONS, _ALLOW = "permissions", "allow"
_CHOICES = (compaction.WINDOW_VARIABLE, compaction.SHARE_VARIABLE)


class ClaudeEntries(NamedTuple):
    """`weaker` are the settings that this file overrides, strongest first."""

    weaker: tuple[Json, ...] = ()
    compact_at: int | None = None

    def misshapen(self, current: Json) -> str | None:
        line, permissions = current.get(STATUSLINE, {"command": ""}), current.get(_PERMISSIONS, {})
        if not isinstance(as_object(line).get("command"), str):
            return f'{STATUSLINE} must be an object with a "command"'
        if not isinstance(permissions, dict):
            return f"{_PERMISSIONS} must be an object"
        if not isinstance(permissions.get(_ALLOW, []), list):
            return f"{_PERMISSIONS}.{_ALLOW} must be a list"
        return wiring.hook_table_problem(current)

    def add(self, current: Json, site: wiring.Installation) -> Json:
        layers = [current, *self.weaker]
        revised = dict(current)
        if not _is_wrapped_already(layers, site):
            revised[STATUSLINE] = _statusline(layers, site)
        if self.compact_at or not has_chosen_a_point(layers):
            revised[WINDOW_SETTING] = (self.compact_at or compaction.DEFAULT_POINT) + RESERVE
        if SEARCH_RULE not in (allowed := _allowed(current)):
            revised[_PERMISSIONS] = current.get(_PERMISSIONS, {}) | {_ALLOW: [*allowed, SEARCH_RULE]}
        return wiring.add_hooks(revised, wiring.CLAUDE_HOOKS, site)

    def remove(self, current: Json, before: Json, after: Json) -> Json:
        """`before` and `after` are the file around the last install, or empty if that is not known."""
        revised = dict(wiring.remove_hooks(current, before))
        if ours := wiring.parse_command(current.get(STATUSLINE)):
            unwrapped = {STATUSLINE: current[STATUSLINE] | {"command": ours.theirs}} if ours.theirs else {}
            _restore(
                revised, STATUSLINE, before if current[STATUSLINE] == after.get(STATUSLINE) else unwrapped
            )
        if WINDOW_SETTING in after and current.get(WINDOW_SETTING) == after[WINDOW_SETTING]:
            _restore(revised, WINDOW_SETTING, before)
        if SEARCH_RULE in _allowed(current) and SEARCH_RULE not in _allowed(before) and revised != current:
            _disallow(revised, before)
        return revised

    def differences(self, old: Json, new: Json) -> dict[str, str | None]:
        """What happened to each kind of entry, in words."""
        allowed = SEARCH_RULE in _allowed(new)
        rule = f"{SEARCH_RULE} {'allowed' if allowed else 'removed'}"
        return {
            "hooks": wiring.describe_hook_change(old, new),
            "statusline": _statusline_difference(old.get(STATUSLINE), new.get(STATUSLINE)),
            "compaction": self._window_difference(old, new),
            "permissions": rule if allowed != (SEARCH_RULE in _allowed(old)) else None,
        }

    def obstacles(self, installed: Json) -> Iterator[str]:
        for fault in settings.known_faults(installed):
            yield f"Claude Code skips this file, Tower's hooks too, until you correct it: {fault}."
        layers = [installed, *self.weaker]
        if next((layer[HOOKS_OFF] for layer in layers if HOOKS_OFF in layer), False):
            yield f"No hook runs while {HOOKS_OFF} is true."
        if window := settings.environment(layers, dict(os.environ)).get(compaction.WINDOW_VARIABLE):
            yield f"{compaction.WINDOW_VARIABLE}={window} overrides {WINDOW_SETTING}."

    def _window_difference(self, old: Json, new: Json) -> str | None:
        window, installed = new.get(WINDOW_SETTING), any(wiring.wired_hooks(new))
        if window == old.get(WINDOW_SETTING):
            if installed:
                return "left as it was set; --compact-at TOKENS changes it"
            return None if window is None else f"{WINDOW_SETTING} left at {window}"
        if installed:
            return f"at {new[WINDOW_SETTING] - RESERVE:,} tokens ({WINDOW_SETTING} {window})"
        return f"{WINDOW_SETTING} {'removed' if window is None else f'back at {window}'}"


def _line_in_force(layers: list[Json]) -> Json:
    return next((as_object(layer[STATUSLINE]) for layer in layers if STATUSLINE in layer), {})


def _is_wrapped_already(layers: list[Json], site: wiring.Installation) -> bool:
    """Return whether another program's statusline is in force, and runs this copy of Tower's."""
    line = _line_in_force(layers)
    if wiring.parse_command(line):
        return False
    command = get_str(line, "command")
    run = statusline_runs.last(command) if command else None
    own_script = os.path.join(wiring.executables(), wiring.STATUSLINE)
    if run and os.path.samefile(run.script, own_script):
        return True
    own_command = site.run(wiring.STATUSLINE)
    return own_command in command or shlex.quote(own_command).strip("'") in command


def _statusline(layers: list[Json], site: wiring.Installation) -> Json:
    """Tower's own, or a wrapper around the one in force, whose other fields stay."""
    line = _line_in_force(layers)
    ours = wiring.parse_command(line)
    theirs = ours.theirs if ours else get_str(line, "command")
    return {"type": "command", **line, "command": wiring.statusline_command(site, theirs or None)}


def _statusline_difference(old: object, new: object) -> str | None:
    if old == new:
        return None
    if ours := wiring.parse_command(new):
        return "yours prints as before, and Tower only records" if ours.theirs else "Tower's"
    return "yours, as it was" if new else "removed"


def has_chosen_a_point(layers: list[Json]) -> bool:
    # A per-model window outranks the top level of its own file, but not that of a stronger one.
    per_model = [it for layer in layers[1:] for it in get_object(layer, "modelSettings").values()]
    variables = settings.environment(layers, {})
    return any(WINDOW_SETTING in as_object(it) for it in layers + per_model) or any(
        map(variables.get, _CHOICES)
    )


def _allowed(layer: Json) -> list[object]:
    return get_list(layer.get(_PERMISSIONS), _ALLOW)


def _restore(revised: Json, key: str, source: Json) -> None:
    if key in source:
        revised[key] = source[key]
    else:
        del revised[key]


def _disallow(revised: Json, before: Json) -> None:
    others = [rule for rule in _allowed(revised) if rule != SEARCH_RULE]
    permissions = revised[_PERMISSIONS] = revised[_PERMISSIONS] | {_ALLOW: others}
    if not others and _ALLOW not in get_object(before, _PERMISSIONS):
        del permissions[_ALLOW]
    if not permissions and _PERMISSIONS not in before:
        del revised[_PERMISSIONS]
