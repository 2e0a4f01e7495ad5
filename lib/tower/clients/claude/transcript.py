"""What the end of a transcript shows: the size of the context, a refusal, and signs of compaction.

A transcript has one JSON record to a line, and can be huge. So it is read backwards from its end, and a line
is parsed only if it contains a marker of what is sought.

The client writes the file a little late. A hook that needs the newest record therefore has to wait for it.

A transcript of the main thread may also hold a subagent's records, marked `isSidechain`. The argument `main`
says that these are to be skipped.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from itertools import islice

from tower.clients.claude import compaction, home, limits, seen_point
from tower.core import times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import Json, get_count, get_object, get_str, parse_object
from tower.core.quota import Refusal
from tower.core.session_state import ContextUsage
from tower.store import files

_REPLY_MARKER = b'"usage"'
_COMPACTION_MARKER = b'"compact_boundary"'
_MOST_BYTES_READ = 16 * 2**20
_LONGEST_LINE = 2**20
_LONGEST_NAME = 100
_LONGEST_VERSION = 40
_UNKNOWN_TIME = 1  # This is older than any compaction, but newer than 0, which stands for none.

_LAG = 0.2  # A reply reaches the file up to 100 ms after the hooks for its tools have started.
_REPLY_POLL_INTERVAL = 0.002
_REFUSAL_LAG = 5  # An interactive client may first draw a dialog. It does not wait for the hook.
_REFUSAL_POLL_INTERVAL = 0.05

_UNRECORDED_TOKENS = 20_000  # A request may gain this many with no trace in the file, as from tool schemas.
_REPLIES_CHECKED_FOR_BOUND = 4
_MOST_BYTES_READ_FOR_BOUND = 2**20


class LastReply(NamedTuple):
    """The last reply in a transcript, and the refusal that followed it. Either may be missing."""

    usage: ContextUsage | None = None
    line: bytes = b""  # The reply's record, unparsed.
    refusal: Refusal | None = None


def path_of(transcript: str, subagent: str) -> str:
    """Return a subagent's own transcript, or an empty string if it has none yet.

    Hooks are given only the main thread's `transcript`. With no `subagent`, return that.
    """
    if not subagent:
        return transcript
    subagents_folder = os.path.join(home.session_folder(transcript), "subagents")
    workflows_folder = os.path.join(subagents_folder, "workflows")
    folders = [subagents_folder]
    if os.path.isdir(workflows_folder):
        folders += [os.path.join(workflows_folder, workflow) for workflow in os.listdir(workflows_folder)]
    for folder in folders:
        path = os.path.join(folder, f"agent-{subagent}.jsonl")
        if os.path.isfile(path):
            return path
    return ""


def size_of(path: str) -> int:
    """Return a transcript's size in bytes. A missing one counts as empty."""
    return os.path.getsize(path) if os.path.isfile(path) else 0


def read_last_reply(path: str, *, main: bool) -> LastReply:
    """Return the last reply since the last compaction, and any refusal after it.

    The client records an API error as a reply with no tokens. That is not the last reply, but it may hold the
    refusal.
    """
    if not os.path.isfile(path):
        return LastReply()
    refusal = None
    with files.open_regular(path) as file:
        for line in files.lines_backwards(file, _MOST_BYTES_READ, _LONGEST_LINE):
            if _REPLY_MARKER not in line and _COMPACTION_MARKER not in line:
                continue
            record = parse_object(line)
            if record.get("subtype") == "compact_boundary":
                break
            if not _is_own_reply(record, main):
                continue
            if usage := _usage_in(record):
                return LastReply(usage, line, refusal)
            if refusal is None:
                refusal = _refusal_in(record)
    return LastReply(refusal=refusal)


def wait_for_reply(
    transcript: str, subagent: str, tool_ids: list[str], size_when_stalled: int | None
) -> tuple[LastReply, int | None]:
    """Wait for the reply that called these tools. Return the last reply, and the next call's `stalled_at`.

    `stalled_at` is the file's size after a wait that came to nothing, and None after one that succeeded. A
    file that still has that size is not waited for again.
    """
    awaited_ids = [tool_id.encode("utf-8", "replace") for tool_id in tool_ids if tool_id]
    deadline = time.monotonic() + _LAG
    last_reply = LastReply()
    size_when_read = 0
    while True:
        path = path_of(transcript, subagent)
        size = size_of(path)
        if size != size_when_read:
            last_reply = read_last_reply(path, main=not subagent)
            size_when_read = size
        if any(tool_id in last_reply.line for tool_id in awaited_ids):
            return last_reply, None
        if not awaited_ids or size == size_when_stalled or time.monotonic() > deadline:
            return last_reply, size
        time.sleep(_REPLY_POLL_INTERVAL)


def wait_for_refusal(transcript: str, subagent: str, after: float) -> Refusal | None:
    """Wait for a refusal that is newer than `after`, and return it. Return None if none comes.

    A hook is told that a turn failed, but only the transcript has the limit and its reset.
    """
    deadline = time.monotonic() + _REFUSAL_LAG
    while time.monotonic() < deadline:
        refusal = read_last_reply(path_of(transcript, subagent), main=not subagent).refusal
        if refusal and refusal.seen_at > after:
            return refusal
        time.sleep(_REFUSAL_POLL_INTERVAL)
    return None


def next_reply_at_most(path: str, *, main: bool) -> ContextUsage | None:
    """Return an upper bound on the context in the reply that has not reached the file yet, or None.

    All that went into its request is in the file: the reply before it, and the results since, in which a
    token takes at least a byte. The bound is trusted only if each of the last few replies kept to its own.
    """
    if not os.path.isfile(path):
        return None
    bounds_newest_first: list[ContextUsage] = []
    later_reply: ContextUsage | None = None
    for reply, most_tokens_added in islice(_replies_backwards(path, main), _REPLIES_CHECKED_FOR_BOUND):
        most_tokens = reply.tokens + most_tokens_added + _UNRECORDED_TOKENS
        if later_reply and later_reply.tokens > most_tokens:
            return None
        bounds_newest_first.append(reply._replace(tokens=most_tokens))
        later_reply = reply
    if len(bounds_newest_first) < _REPLIES_CHECKED_FOR_BOUND:
        return None
    return bounds_newest_first[0]


def signs_of_point(path: str, start: int) -> list[Json]:
    """Return the records past byte `start` that may show the compaction point, oldest first."""
    unread_bytes = size_of(path) - start
    if unread_bytes <= 0:
        return []
    # One byte more takes in the newline before the first unread line, which shows that the line is whole.
    bytes_to_read = min(unread_bytes + 1, _MOST_BYTES_READ)
    with files.open_regular(path) as file:
        lines = files.lines_backwards(file, bytes_to_read, _LONGEST_LINE)
        marked = [line for line in lines if any(marker in line for marker in seen_point.RECORD_MARKERS)]
    return [parse_object(line) for line in reversed(marked)]


def _replies_backwards(path: str, main: bool) -> Iterator[tuple[ContextUsage, int]]:
    """Yield each reply since the last compaction, with the most tokens that it and its results can add."""
    bytes_after_reply = 0
    last_reply_id = None
    with files.open_regular(path) as file:
        for line in files.lines_backwards(file, _MOST_BYTES_READ_FOR_BOUND):
            if _COMPACTION_MARKER in line:
                return
            record = parse_object(line) if _REPLY_MARKER in line else {}
            usage = _usage_in(record) if _is_own_reply(record, main) else None
            if usage is None:
                bytes_after_reply += len(line)
                continue
            message = get_object(record, "message")
            reply_id = message.get("id")
            if reply_id is not None and reply_id == last_reply_id:  # Each block has its own record.
                continue
            yield usage, get_count(message, "usage", "output_tokens") + bytes_after_reply
            bytes_after_reply = 0
            last_reply_id = reply_id


def _is_own_reply(record: Json, main: bool) -> bool:
    """Return whether the record is a reply in the thread that the transcript belongs to."""
    if main and record.get("isSidechain"):
        return False
    return record.get("type") == "assistant"


def _usage_in(record: Json) -> ContextUsage | None:
    tokens = compaction.context_tokens(get_object(record, "message", "usage"))
    if not tokens:
        return None
    model = get_str(record, "requestedModel") or get_str(record, "message", "model")
    return ContextUsage(
        tokens=tokens,
        at=times.parse(record.get("timestamp")) or _UNKNOWN_TIME,
        model=model[:_LONGEST_NAME],
        client_version=get_str(record, "version")[:_LONGEST_VERSION],
    )


def _refusal_in(record: Json) -> Refusal | None:
    """Return the refusal in the record of an API error. A rejection with no reset is only a plain 429."""
    info = get_object(record, "apiErrorParams", "rate_limit_info") or get_object(record, "quotaLimits")
    resets_at = times.parse(info.get("resetsAt"))
    seen_at = times.parse(record.get("timestamp"))
    if info.get("status") != "rejected" or not resets_at or not seen_at:
        return None
    limit = get_str(info, "rateLimitType")[:_LONGEST_NAME] or "unknown"
    return Refusal(limit, resets_at, seen_at, limits.model_of(limit))
