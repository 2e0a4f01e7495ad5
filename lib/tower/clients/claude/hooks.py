"""Claude Code as a `hook_call.Client`. What is not needed with every message is imported when it is used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from tower.clients import hook_protocol
from tower.clients.claude import compaction, home, models, seen_point, settings, transcript
from tower.clients.hook_protocol import HookCall, Past, TranscriptTail
from tower.core.json_fields import (
    Json,
    as_object,
    get_count,
    get_list,
    get_str,
)
from tower.core.session_state import ContextUsage, SessionState
from tower.store import sessions

NAME, TITLE = home.NAME, home.TITLE
RULES_IN_PROMPT = False
account = home.account


def read(payload: Json) -> HookCall:
    tools = [as_object(it) for it in get_list(payload, "tool_calls")] or [payload]
    call = hook_protocol.read(payload, os.environ.get("CLAUDE_PROJECT_DIR", ""), "prompt_id", tools)
    return call._replace(
        bare=payload.get("agent_type") in ("Explore", "Plan"),
        model=get_str(payload, "model")[:100],
        model_window=get_count(payload.get("context_window"), "context_window_size") or None,
    )


def sight(call: HookCall, stalled_at: int | None, is_news: Callable[[ContextUsage], bool]) -> TranscriptTail:
    if _need_not_wait(call, is_news):
        tail = transcript.tail(transcript.path_of(call.transcript, call.agent), main=not call.agent)
        return TranscriptTail(tail.usage, current=False)
    tool_ids = [tool.id for tool in call.tools]
    tail, stalled_at = transcript.wait_for_reply(call.transcript, call.agent, tool_ids, stalled_at)
    return TranscriptTail(tail.usage, current=stalled_at is None, stalled_at=stalled_at)


def _need_not_wait(call: HookCall, is_news: Callable[[ContextUsage], bool]) -> bool:
    """Return whether the reply that called these tools is sure to bring no notice.

    Waiting for it is most of what Tower adds to a quick tool. After a shell call, little of the wait is left.
    """
    if not call.tools or any(tool.name == "Bash" for tool in call.tools):
        return False
    bound = transcript.next_reply_at_most(
        transcript.path_of(call.transcript, call.agent), main=not call.agent
    )
    if bound is None or models.family(bound.model) != models.family(call.model or bound.model):
        return False
    return not is_news(bound._replace(window=call.model_window))


def compaction_point(call: HookCall, usage: ContextUsage, marks: SessionState) -> int:
    expected = compaction.point(usage, settings.layers(call.folder), os.environ)
    path = transcript.path_of(call.transcript, call.agent)
    size = transcript.size_of(path)
    if marks.read_to:  # What was there before the first hook may be from other settings.
        for record in transcript.signs_of_point(path, marks.read_to):
            marks.seen_point = seen_point.after_record(marks.seen_point, expected, record, os.environ)
    marks.read_to = size
    point = seen_point.in_force(marks.seen_point, expected)
    if call.agent:  # Only the main thread has a statusline, and a window that it raised is its own.
        point = min(point, seen_point.in_force(sessions.load(call.session).seen_point, expected))
    return point


def own_rules(project: str, folder: str) -> list[str]:
    from tower.clients.claude import rule_files

    return rule_files.loaded(folder)


def past(call: HookCall, mentioning: str) -> Iterator[Past]:
    from tower.clients.claude import user_prompts

    return user_prompts.past(call.transcript, mentioning)


def offer_search(folder: str, under_loop: bool) -> bool:
    from tower.clients.claude import permissions, shell

    allowed = under_loop or permissions.lets_run("tower search words", settings.layers(folder))
    return shell.reach_tower() and allowed
