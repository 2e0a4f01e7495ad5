"""Codex as a `hook_call.Client`. Its hooks are told no limits, so those come from the session's rollout."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from tower.clients import hook_protocol
from tower.clients.codex import compaction, home, rollout
from tower.clients.hook_protocol import HookCall, Past, TranscriptTail
from tower.core.json_fields import (
    Json,
    get_object,
    get_objects,
    get_str,
    parse_object,
)
from tower.core.session_state import ContextUsage, SessionState
from tower.store import files

NAME, TITLE = home.NAME, home.TITLE
RULES_IN_PROMPT = True
account = home.account


def read(payload: Json) -> HookCall:
    return hook_protocol.read(payload, "", "turn_id", [payload])


def sight(call: HookCall, stalled_at: int | None, is_news: Callable[[ContextUsage], bool]) -> TranscriptTail:
    """This is one reply behind: Codex records a reply's figures only after its tools and their hooks."""
    records = rollout.backwards(call.transcript) if os.path.isfile(call.transcript) else iter(())
    last = next((record for record in records if record.context_tokens), None)
    if last is None:
        return TranscriptTail()
    usage = ContextUsage(last.context_tokens or 0, last.at, window=last.context_window)
    return TranscriptTail(usage, figures=None if last.pool else last.figures)


def compaction_point(call: HookCall, usage: ContextUsage, marks: SessionState) -> int:
    return compaction.point(usage.window, os.environ)


def own_rules(project: str, folder: str) -> list[str]:
    """One file from each folder: Codex's own, and those from the project's root down to where it started."""
    steps = os.path.relpath(os.path.realpath(folder), project).split(os.sep)
    folders = [home.config_dir(), *(os.path.join(project, *steps[:depth]) for depth in range(len(steps) + 1))]
    choices = ([os.path.join(it, name) for name in ("AGENTS.override.md", "AGENTS.md")] for it in folders)
    return [path for paths in choices if (path := next(filter(os.path.isfile, paths), None))]


def past(call: HookCall, mentioning: str) -> Iterator[Past]:
    for line in files.skim(call.transcript):
        if b'"UserMessage"' in line or b'"user_message"' in line or mentioning.encode() in line:
            event = get_object(parse_object(line), "payload")
            item = get_object(event, "item")
            if event.get("type") == "user_message":
                yield Past(get_str(event, "message"))
            elif event.get("type") == "item_completed" and item.get("type") == "UserMessage":
                parts = get_objects(item, "content")
                yield Past("\n".join(get_str(part, "text") for part in parts))
            elif event.get("type") in ("function_call", "custom_tool_call"):
                yield Past(
                    get_str(event, "arguments") or get_str(event, "input"),
                    typed=False,
                )


def offer_search(folder: str, under_loop: bool) -> bool:
    """The index holds Claude Code's transcripts alone."""
    return False
