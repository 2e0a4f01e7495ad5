"""Reading a rollout, the file in which Codex records a session.

A rollout has one JSON record to a line. Two kinds matter here. A `token_count` follows each reply, with the
size of the context and the quota figures. A `task_complete` with a certain error marks a refusal.

The figures are in two slots, `primary` and `secondary`. Either slot can hold any window, so a window is known
only by its length. The format has changed several times, and the older forms are still read.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from tower.clients.codex import home
from tower.core import quota, times
from tower.core.fast_typing import BinaryIO, NamedTuple
from tower.core.json_fields import Json, get_count, get_number, get_object, get_str, parse_object
from tower.core.quota import Figure
from tower.store import files

MOST_BYTES_READ = 8 * 2**20  # A rollout can grow to gigabytes, so only this many bytes at its end are read.

_LONGEST_RECORD = 2**16  # Longer lines are prompts and tool output.
_LONGEST_HEADER = 2**20
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_MAIN_POOL = "codex"
_LENGTH_TOLERANCE = 0.02  # Servers have sent 299 minutes for five hours, and 10,079 for a week.
_REPLAY_SECONDS = 5


class UsageRecord(NamedTuple):
    """A line that reports usage or a refusal. Any part of it may be missing."""

    at: float
    figures: dict[str, Figure]  # The 5-hour and weekly windows.
    other_figures: dict[str, Figure]  # Windows of other lengths, by names such as "30_day".
    pool: str | None = None  # None is the main pool. Some models have a pool of their own.
    plan: str | None = None
    context_tokens: int | None = None
    context_window: int | None = None
    refusal: str | None = None  # Codex's message, which `limit_message` can read.


def parse(line: bytes) -> UsageRecord | None:
    """Return the record in a line, or None if the line is torn or of another kind."""
    if b'"token_count"' not in line and b'"usage_limit_exceeded"' not in line:
        return None
    entry = parse_object(line.removeprefix(_BYTE_ORDER_MARK))
    at = times.parse(entry.get("timestamp"))
    if at is None or entry.get("type") != "event_msg":
        return None

    event = get_object(entry, "payload")
    if event.get("type") == "token_count":
        return _read_token_count(event, at)
    error = get_object(event, "error")
    if event.get("type") == "task_complete" and error.get("codex_error_info") == "usage_limit_exceeded":
        message = get_str(error, "message") or "The usage limit was reached."
        return UsageRecord(at, figures={}, other_figures={}, refusal=message)
    return None


def records_backwards(
    path: str | os.PathLike[str], most_bytes: int = MOST_BYTES_READ
) -> Iterator[UsageRecord]:
    """Yield the session's own records from the end of a rollout, newest first. This may raise `OSError`."""
    with files.open_regular(path) as file:
        replay_ended_at = _end_of_replay(file)
        for line in files.lines_backwards(file, most_bytes, _LONGEST_RECORD):
            record = parse(line)
            if record is None:
                continue
            if replay_ended_at is not None and record.at <= replay_ended_at:
                return
            yield record


def _end_of_replay(file: BinaryIO) -> float | None:
    """Return the time up to which a rollout's records are copies of another session's, or None.

    In the older history mode, a fork opens with its parent's records, stamped as if they were new.
    """
    first_line = file.readline(_LONGEST_HEADER)
    if b'"forked_from_id"' not in first_line:
        return None
    header = parse_object(first_line)
    session = get_object(header, "payload")
    if not session.get("forked_from_id") or session.get("history_mode") == "paginated":
        return None
    forked_at = times.parse(header.get("timestamp"))
    return None if forked_at is None else forked_at + _REPLAY_SECONDS


def _read_token_count(event: Json, at: float) -> UsageRecord:
    limits = get_object(event, "rate_limits")
    figures = _figures_by_window(limits, at)
    return UsageRecord(
        at,
        figures={window: figure for window, figure in figures.items() if window in quota.WINDOWS},
        other_figures={window: figure for window, figure in figures.items() if window not in quota.WINDOWS},
        pool=_pool_of(limits),
        plan=home.plan_title(limits.get("plan_type")),
        context_tokens=get_count(event, "info", "last_token_usage", "total_tokens") or None,
        context_window=get_count(event, "info", "model_context_window") or None,
    )


def _pool_of(limits: Json) -> str | None:
    """Return the name of a model's own pool, or None for the main pool. Old versions name no pool."""
    pool_id = get_str(limits, "limit_id")
    if pool_id in ("", _MAIN_POOL):
        return None
    return get_str(limits, "limit_name") or pool_id


def _figures_by_window(limits: Json, at: float) -> dict[str, Figure]:
    figures = {}
    for slot in ("primary", "secondary"):
        entry = _entry_in_slot(limits, slot)
        figure = quota.figure(entry.get("used_percent"), _reset_of(entry, at))
        minutes = get_count(entry, "window_minutes")
        if figure and minutes:
            figures[_window_of_length(minutes * times.MINUTE)] = figure
    return figures


def _entry_in_slot(limits: Json, slot: str) -> Json:
    """Return one slot's fields. Codex 0.40 wrote them flat, as in `primary_used_percent`."""
    if entry := get_object(limits, slot):
        return entry
    return {field: limits.get(f"{slot}_{field}") for field in ("used_percent", "window_minutes")}


def _reset_of(entry: Json, at: float) -> object:
    """Return a window's reset, unchecked. Codex 0.45 wrote it as seconds from the time of the record."""
    seconds_left = get_number(entry, "resets_in_seconds")
    if seconds_left is None:
        return entry.get("resets_at")
    return int(at + seconds_left)


def _window_of_length(seconds: int) -> str:
    """Return the name of a window of this length: a usual one, or else a name such as `30_day`."""
    for window, usual_seconds in quota.LENGTHS.items():
        if abs(seconds - usual_seconds) <= usual_seconds * _LENGTH_TOLERANCE:
            return window
    for unit, unit_seconds in (("day", times.DAY), ("hour", times.HOUR)):
        count = round(seconds / unit_seconds)
        if abs(seconds - count * unit_seconds) <= seconds * _LENGTH_TOLERANCE:
            return f"{count}_{unit}"
    return f"{seconds // times.MINUTE}_minute"
