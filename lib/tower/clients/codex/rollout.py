"""Reading a rollout, the file in which Codex records a session. Its format has changed several times."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tower.clients.codex import home
from tower.core import json_fields, quota, times
from tower.core.fast_typing import BinaryIO, NamedTuple
from tower.core.json_fields import Json
from tower.core.quota import Figure
from tower.store import files

TAIL = 8 * 2**20
_LONGEST_RECORD = 2**16  # Longer lines are prompts and tool output.
_LONGEST_HEADER = 2**20
_MAIN_POOL = "codex"
_LENGTH_TOLERANCE = 0.02  # Servers have sent 299 and 10,079 minutes.
_REPLAY_LASTS = 5


class Record(NamedTuple):
    """A line that tells of usage, or of a turn that ended at the wall. Any part of it may be missing."""

    at: float
    figures: dict[str, Figure]  # The 5-hour and weekly windows.
    other_figures: dict[str, Figure]  # Windows of other lengths, by names such as "30_day".
    pool: str | None = None  # None is the main pool; some models have their own.
    plan: str | None = None
    context_tokens: int | None = None
    context_window: int | None = None
    refusal: str | None = None  # At the wall, Codex's message: see `wall.read`.


def parse(line: bytes) -> Record | None:
    """None for a line of another kind, or a torn one."""
    if b'"token_count"' not in line and b'"usage_limit_exceeded"' not in line:
        return None
    entry = json_fields.parse(line.removeprefix(b"\xef\xbb\xbf"))
    at, event = times.moment(entry.get("timestamp")), json_fields.obj(entry.get("payload"))
    if at is None or entry.get("type") != "event_msg":
        return None
    if event.get("type") == "token_count":
        return _usage(at, json_fields.obj(event.get("rate_limits")), json_fields.obj(event.get("info")))
    error = json_fields.obj(event.get("error"))
    if event.get("type") == "task_complete" and error.get("codex_error_info") == "usage_limit_exceeded":
        return Record(
            at, {}, {}, refusal=json_fields.text(error.get("message")) or "The usage limit was reached."
        )
    return None


def backwards(path: str | os.PathLike[str], cap: int = TAIL) -> Iterator[Record]:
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
    header = json_fields.parse(line) if b'"forked_from_id"' in line else {}
    session = json_fields.obj(header.get("payload"))
    if not session.get("forked_from_id") or session.get("history_mode") == "paginated":
        return 0
    return (times.moment(header.get("timestamp")) or 0) + _REPLAY_LASTS


def _usage(at: float, limits: Json, info: Json) -> Record:
    windows = dict(filter(None, (_window(at, limits, place) for place in ("primary", "secondary"))))
    pool = json_fields.text(limits.get("limit_id")) or _MAIN_POOL
    return Record(
        at,
        figures={name: figure for name, figure in windows.items() if name in quota.WINDOWS},
        other_figures={name: figure for name, figure in windows.items() if name not in quota.WINDOWS},
        pool=None if pool == _MAIN_POOL else json_fields.text(limits.get("limit_name")) or pool,
        plan=home.plan_title(limits.get("plan_type")),
        context_tokens=json_fields.count(json_fields.obj(info.get("last_token_usage")).get("total_tokens"))
        or None,
        context_window=json_fields.count(info.get("model_context_window")) or None,
    )


def _window(at: float, limits: Json, place: str) -> tuple[str, Figure] | None:
    flat = {field: limits.get(f"{place}_{field}") for field in ("used_percent", "window_minutes")}  # 0.40
    window = json_fields.obj(limits.get(place)) or flat
    seconds_left = json_fields.number(window.get("resets_in_seconds"))  # 0.45
    resets_at = window.get("resets_at") if seconds_left is None else int(at + seconds_left)
    figure = quota.figure(window.get("used_percent"), resets_at)
    minutes = json_fields.count(window.get("window_minutes"))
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
