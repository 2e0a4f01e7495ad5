"""Rollout lines in the current format, for cases that the real Codex cannot be made to write."""

import json
import os

from tower.core import times


def usage(at, *windows, **limits):
    """Each window is (minutes, percent, reset)."""
    fields = ("window_minutes", "used_percent", "resets_at")
    places = dict(
        zip(("primary", "secondary"), (dict(zip(fields, it, strict=True)) for it in windows), strict=False)
    )
    return _event(at, type="token_count", info=None, rate_limits={"limit_id": "codex", **places, **limits})


def header(login):
    return json.dumps({"type": "session_meta", "payload": {"creator_account_id": login}}) + "\n"


def refusal(at, message):
    return _event(
        at, type="task_complete", error={"message": message, "codex_error_info": "usage_limit_exceeded"}
    )


def _event(at, **payload):
    return json.dumps({"timestamp": times.iso(at), "type": "event_msg", "payload": payload}) + "\n"


def write(scratch, name, *lines, folder="sessions/2026/01/01", modified_at=None):
    path = scratch.write(scratch.home / ".codex" / folder / f"rollout-{name}.jsonl", "".join(lines))
    if modified_at:
        os.utime(path, (modified_at, modified_at))
    return path
