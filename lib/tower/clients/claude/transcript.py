"""What the end of a transcript shows: the size of the context, a refusal, and signs of compaction."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from itertools import islice

from tower.clients.claude import compaction, home, limits, seen_point
from tower.core import times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    Json,
    as_object,
    get_count,
    get_object,
    get_str,
    parse_object,
)
from tower.core.quota import Refusal
from tower.core.session_state import ContextUsage
from tower.store import files

_TAIL = 16 * 2**20
_LONGEST_REPLY = 2**20
_LAG = 0.2  # A reply reaches the file up to 100 ms after the hooks for its tools have started.
_REFUSAL_LAG = 5  # An interactive client may first draw a dialog. It does not wait for the hook.
_POLL = 0.002
_UNRECORDED = 20_000  # Tokens that a request may gain with no trace in the transcript, such as tool schemas.
_REPLIES_CHECKED = 4
_CHECKED_TAIL = 2**20


class LastReply(NamedTuple):
    """The last reply, and the refusal that followed it, if one did."""

    usage: ContextUsage | None = None
    reply: bytes = b""
    refusal: Refusal | None = None


def path_of(transcript: str, subagent: str) -> str:
    """Return a subagent's own transcript, or the main thread's. Hooks are given only the latter."""
    if not subagent:
        return transcript
    name = f"agent-{subagent}.jsonl"
    subagents = os.path.join(home.session_folder(transcript), "subagents")
    workflows = os.path.join(subagents, "workflows")
    folders = [subagents]
    if os.path.isdir(workflows):
        folders += [os.path.join(workflows, workflow) for workflow in os.listdir(workflows)]
    return next((path for folder in folders if os.path.isfile(path := os.path.join(folder, name))), "")


def size_of(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def wait_for_reply(
    transcript: str, subagent: str, tool_ids: list[str], stalled_at: int | None
) -> tuple[LastReply, int | None]:
    """Wait for the reply that called these tools. Return the tail, and the file's size if it never came.

    A file that is still `stalled_at` the same size as after the last vain wait is not waited for again.
    """
    awaited = [tool_id.encode("utf-8", "replace") for tool_id in tool_ids if tool_id]
    deadline = time.monotonic() + _LAG
    read_size, found = 0, LastReply()
    while True:
        path = path_of(transcript, subagent)
        size = size_of(path)
        if size != read_size:
            read_size, found = size, tail(path, main=not subagent)
        if any(tool_id in found.reply for tool_id in awaited):
            return found, None
        if not awaited or size == stalled_at or time.monotonic() > deadline:
            return found, size
        time.sleep(_POLL)


def wait_for_refusal(transcript: str, subagent: str, after: float) -> Refusal | None:
    """Wait for a refusal that is newer than `after`. Only the transcript has its limit and its reset."""
    deadline = time.monotonic() + _REFUSAL_LAG
    while time.monotonic() < deadline:
        refusal = tail(path_of(transcript, subagent), main=not subagent).refusal
        if refusal and refusal.seen_at > after:
            return refusal
        time.sleep(_LAG / 4)
    return None


def tail(path: str, *, main: bool) -> LastReply:
    """Read backwards to the last reply. The reply of an API error counts zero, and is passed over."""
    if not os.path.isfile(path):
        return LastReply()
    refusal = None
    with files.open_regular(path) as file:
        for line in files.lines_backwards(file, _TAIL, _LONGEST_REPLY):
            if b'"usage"' not in line and b'"compact_boundary"' not in line:
                continue
            record = parse_object(line)
            if record.get("subtype") == "compact_boundary":
                break
            if record.get("type") != "assistant" or (main and record.get("isSidechain")):
                continue
            if usage := _usage(record):
                return LastReply(usage, line, refusal)
            refusal = refusal or _refusal(record)
    return LastReply(refusal=refusal)


def next_reply_at_most(path: str, *, main: bool) -> ContextUsage | None:
    """Return the most that the context can be in the reply that has not reached the file yet.

    All that went into its request is on file: the reply before it, and the results since, in which a token
    takes at least a byte. The bound is given only if each of the last few replies kept to it.
    """
    if not os.path.isfile(path):
        return None
    bounds: list[ContextUsage] = []
    following: ContextUsage | None = None
    for usage, added in islice(_replies_backwards(path, main), _REPLIES_CHECKED):
        bound = usage._replace(tokens=usage.tokens + added + _UNRECORDED)
        if following and following.tokens > bound.tokens:
            return None
        bounds.append(bound)
        following = usage
    return bounds[0] if len(bounds) == _REPLIES_CHECKED else None


def _replies_backwards(path: str, main: bool) -> Iterator[tuple[ContextUsage, int]]:
    """Yield each reply since the last compaction, with its output tokens plus the bytes filed after it."""
    added = 0
    last_id = None
    with files.open_regular(path) as file:
        for line in files.lines_backwards(file, _CHECKED_TAIL):
            if b'"compact_boundary"' in line:
                return
            record = parse_object(line) if b'"usage"' in line else {}
            message = get_object(record, "message")
            is_own_reply = record.get("type") == "assistant" and not (main and record.get("isSidechain"))
            usage = _usage(record) if is_own_reply else None
            if usage is None:
                added += len(line)
            elif last_id is None or message.get("id") != last_id:  # Each block of a reply has a record.
                yield (
                    usage,
                    added + get_count(message.get("usage"), "output_tokens"),
                )
                added = 0
                last_id = message.get("id")


def signs_of_point(path: str, start: int) -> list[Json]:
    """Return the records past byte `start` that may show the compaction point, oldest first."""
    unread = size_of(path) - start
    if unread <= 0:
        return []
    with files.open_regular(path) as file:
        lines = files.lines_backwards(file, min(unread + 1, _TAIL), _LONGEST_REPLY)
        signs = [line for line in lines if any(marker in line for marker in seen_point.MARKERS)]
    return [parse_object(line) for line in reversed(signs)]


def _usage(record: Json) -> ContextUsage | None:
    message = get_object(record, "message")
    tokens = compaction.context_tokens(get_object(message, "usage"))
    if not tokens:
        return None
    model = get_str(record, "requestedModel") or get_str(message, "model")
    return ContextUsage(
        tokens=tokens,
        at=times.moment(record.get("timestamp")) or 1,
        model=model[:100],
        client_version=get_str(record, "version")[:40],
    )


def _refusal(record: Json) -> Refusal | None:
    """With no reset, a rejection is a plain 429 and no refusal."""
    info = as_object(get_object(record, "apiErrorParams").get("rate_limit_info") or record.get("quotaLimits"))
    resets_at = times.moment(info.get("resetsAt"))
    seen_at = times.moment(record.get("timestamp"))
    if info.get("status") != "rejected" or not resets_at or not seen_at:
        return None
    limit = get_str(info, "rateLimitType")[:100] or "unknown"
    return Refusal(limit, resets_at, seen_at, limits.model_of(limit))
