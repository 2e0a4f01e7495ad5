"""Codex as a `hook_call.Client`. Its hooks are told no limits, so those come from the session's rollout."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from tower.clients import hook_protocol
from tower.clients.codex import compaction, home, rollout
from tower.clients.hook_protocol import Call, Past, Sighting
from tower.core import json_fields
from tower.core.json_fields import Json
from tower.core.session_state import Marks, Usage
from tower.store import files

NAME, TITLE = home.NAME, home.TITLE
RULES_IN_PROMPT = True
account = home.account


def read(payload: Json) -> Call:
    return hook_protocol.read(payload, "", "turn_id", [payload])


def sight(call: Call, stalled_at: int | None, is_news: Callable[[Usage], bool]) -> Sighting:
    """This is one reply behind: Codex records a reply's figures only after its tools and their hooks."""
    records = rollout.backwards(call.transcript) if os.path.isfile(call.transcript) else iter(())
    last = next((record for record in records if record.context_tokens), None)
    if last is None:
        return Sighting()
    usage = Usage(last.context_tokens or 0, last.at, window=last.context_window)
    return Sighting(usage, figures=None if last.pool else last.figures)


def compaction_point(call: Call, usage: Usage, marks: Marks) -> int:
    return compaction.point(usage.window, os.environ)


def own_rules(project: str, folder: str) -> list[str]:
    """One file from each folder: Codex's own, and those from the project's root down to where it started."""
    steps = os.path.relpath(os.path.realpath(folder), project).split(os.sep)
    folders = [home.config_dir(), *(os.path.join(project, *steps[:depth]) for depth in range(len(steps) + 1))]
    choices = ([os.path.join(it, name) for name in ("AGENTS.override.md", "AGENTS.md")] for it in folders)
    return [path for paths in choices if (path := next(filter(os.path.isfile, paths), None))]


def past(call: Call, mentioning: str) -> Iterator[Past]:
    for line in files.skim(call.transcript):
        if b'"UserMessage"' in line or b'"user_message"' in line or mentioning.encode() in line:
            event = json_fields.obj(json_fields.parse(line).get("payload"))
            item = json_fields.obj(event.get("item"))
            if event.get("type") == "user_message":
                yield Past(json_fields.text(event.get("message")))
            elif event.get("type") == "item_completed" and item.get("type") == "UserMessage":
                parts = map(json_fields.obj, json_fields.items(item.get("content")))
                yield Past("\n".join(json_fields.text(part.get("text")) for part in parts))
            elif event.get("type") in ("function_call", "custom_tool_call"):
                yield Past(
                    json_fields.text(event.get("arguments")) or json_fields.text(event.get("input")),
                    typed=False,
                )


def offer_search(folder: str, under_loop: bool) -> bool:
    """The index holds Claude Code's transcripts alone."""
    return False
