"""Rollout lines in the current format, for cases that the real Codex cannot be made to write."""

import json
import os

from tower.core import times


def header(login):
    """Return the first line of a rollout that this login started."""
    return json.dumps({"type": "session_meta", "payload": {"creator_account_id": login}}) + "\n"


def usage(at, *windows, **limit_fields):
    """Return a `token_count` line with up to two windows, each given as (minutes, percent, reset)."""
    limits = {"limit_id": "codex"}
    for slot, (minutes, percent, resets_at) in zip(("primary", "secondary"), windows, strict=False):
        limits[slot] = {"window_minutes": minutes, "used_percent": percent, "resets_at": resets_at}
    return _event_line(at, type="token_count", info=None, rate_limits=limits | limit_fields)


def refusal(at, message):
    """Return the line that ends a turn which hit a usage limit."""
    error = {"message": message, "codex_error_info": "usage_limit_exceeded"}
    return _event_line(at, type="task_complete", error=error)


def write(scratch, name, *lines, folder="sessions/2026/01/01", modified_at=None):
    """Write a rollout into `~/.codex`, and return its path."""
    path = scratch.write(scratch.home / ".codex" / folder / f"rollout-{name}.jsonl", "".join(lines))
    if modified_at:
        os.utime(path, (modified_at, modified_at))
    return path


def _event_line(at, **payload):
    return json.dumps({"timestamp": times.iso(at), "type": "event_msg", "payload": payload}) + "\n"
