"""Reading a rollout, the file in which Codex records a session. Its format has changed several times."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tower.clients.codex import home
from tower.core import quota, times
from tower.core.fast_typing import BinaryIO, NamedTuple
from tower.core.json_fields import (
    Json,
    get_count,
    get_number,
    get_object,
    get_str,
    parse_object,
)
from tower.core.quota import Figure
from tower.store import files

TAIL = 8 * 2**20
_LONGEST_RECORD = 2**16  # Longer lines are prompts and tool output.
_LONGEST_HEADER = 2**20
_MAIN_POOL = "codex"
_LENGTH_TOLERANCE = 0.02  # Servers have sent 299 and 10,079 minutes.
_REPLAY_LASTS = 5


class UsageRecord(NamedTuple):
    """A line that tells of usage, or of a turn that ended at the wall. Any part of it may be missing."""

    at: float
    figures: dict[str, Figure]  # The 5-hour and weekly windows.
    other_figures: dict[str, Figure]  # Windows of other lengths, by names such as "30_day".
    pool: str | None = None  # None is the main pool; some models have their own.
    plan: str | None = None
    context_tokens: int | None = None
    context_window: int | None = None
    refusal: str | None = None  # At the wall, Codex's message: see `wall.read`.


def parse(line: bytes) -> UsageRecord | None:
    """None for a line of another kind, or a torn one."""
    if b'"token_count"' not in line and b'"usage_limit_exceeded"' not in line:
        return None
    entry = parse_object(line.removeprefix(b"\xef\xbb\xbf"))
    at, event = times.moment(entry.get("timestamp")), get_object(entry, "payload")
    if at is None or entry.get("type") != "event_msg":
        return None
    if event.get("type") == "token_count":
        return _usage(at, get_object(event, "rate_limits"), get_object(event, "info"))
    error = get_object(event, "error")
    if event.get("type") == "task_complete" and error.get("codex_error_info") == "usage_limit_exceeded":
        return UsageRecord(at, {}, {}, refusal=get_str(error, "message") or "The usage limit was reached.")
    return None


def backwards(path: str | os.PathLike[str], cap: int = TAIL) -> Iterator[UsageRecord]:
    """The session's own records in the file's last `cap` bytes, newest first. Raises `OSError`."""
    with files.open_regular(path) as file:
        replayed_until = _end_of_replay(file)
        for line in files.lines_backwards(file, cap, _LONGEST_RECORD):
            if record := parse(line):
                if record.at <= replayed_until:
                    return
                yield record


def _end_of_replay(file: BinaryIO) -> float:
    """A fork in the older history mode opens with its parent's records, stamped as if they were new."""
    line = file.readline(_LONGEST_HEADER)
    header = parse_object(line) if b'"forked_from_id"' in line else {}
    session = get_object(header, "payload")
    if not session.get("forked_from_id") or session.get("history_mode") == "paginated":
        return 0
    return (times.moment(header.get("timestamp")) or 0) + _REPLAY_LASTS


def _usage(at: float, limits: Json, info: Json) -> UsageRecord:
    windows = dict(filter(None, (_window(at, limits, place) for place in ("primary", "secondary"))))
    pool = get_str(limits, "limit_id") or _MAIN_POOL
    return UsageRecord(
        at,
        figures={name: figure for name, figure in windows.items() if name in quota.WINDOWS},
        other_figures={name: figure for name, figure in windows.items() if name not in quota.WINDOWS},
        pool=None if pool == _MAIN_POOL else get_str(limits, "limit_name") or pool,
        plan=home.plan_title(limits.get("plan_type")),
        context_tokens=get_count(info.get("last_token_usage"), "total_tokens") or None,
        context_window=get_count(info, "model_context_window") or None,
    )


def _window(at: float, limits: Json, place: str) -> tuple[str, Figure] | None:
    flat = {field: limits.get(f"{place}_{field}") for field in ("used_percent", "window_minutes")}  # 0.40
    window = get_object(limits, place) or flat
    seconds_left = get_number(window, "resets_in_seconds")  # 0.45
    resets_at = window.get("resets_at") if seconds_left is None else int(at + seconds_left)
    figure = quota.figure(window.get("used_percent"), resets_at)
    minutes = get_count(window, "window_minutes")
    return (_name(minutes * times.MINUTE), figure) if figure and minutes else None


def _name(length: int) -> str:
    """Only its length identifies a window: `primary` can be the weekly one."""
    for name, usual in quota.LENGTHS.items():
        if abs(length - usual) <= usual * _LENGTH_TOLERANCE:
            return name
    for unit, size in (("day", times.DAY), ("hour", times.HOUR)):
        count = round(length / size)
        if abs(length - count * size) <= length * _LENGTH_TOLERANCE:
            return f"{count}_{unit}"
    return f"{length // times.MINUTE}_minute"
