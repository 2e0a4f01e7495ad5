"""What Claude Code hands its statusline."""

from __future__ import annotations

import os

from tower.clients.claude import compaction
from tower.core import json_fields, quota, times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import Json
from tower.core.merge import Report
from tower.core.session_state import Usage

ENTERED_AGAIN = "TOWER_AGAIN"  # Set when a statusline that Tower wraps has called the wrapper in turn.
_CACHE_LIVES = {"5m": 5 * times.MINUTE, "1h": times.HOUR}


class Status(NamedTuple):
    session: str
    folder: str
    model: str  # For a person to read.
    report: Report
    usage: Usage | None  # None before the first reply, and just after a compaction.
    model_id: str = ""
    context_percent: float | None = None  # The client's own figure.
    transcript: str = ""


def read(payload: Json, now: float) -> Status:
    limits, model = json_fields.obj(payload.get("rate_limits")), json_fields.obj(payload.get("model"))
    windows = ((window, json_fields.obj(limits.get(window))) for window in quota.WINDOWS)
    figures = {
        window: figure
        for window, it in windows
        if (figure := quota.figure(it.get("used_percentage"), it.get("resets_at")))
    }
    started_in = json_fields.text(json_fields.obj(payload.get("workspace")).get("project_dir"))
    folders = (os.environ.get("CLAUDE_PROJECT_DIR", ""), started_in, json_fields.text(payload.get("cwd")))
    api_ms = json_fields.count(json_fields.obj(payload.get("cost")).get("total_api_duration_ms"))
    process = os.environ.get("CLAUDE_PID", "")
    model_id = json_fields.text(model.get("id"))[:100]
    context = json_fields.obj(payload.get("context_window"))
    return Status(
        session=json_fields.text(payload.get("session_id"))[:100],
        folder=next(filter(os.path.isdir, folders), "."),
        model=json_fields.text(model.get("display_name")) or model_id,
        report=Report(api_ms, figures, int(process) if process.isdecimal() else 0, _last_request(payload)),
        usage=_usage(context, model_id, json_fields.text(payload.get("version"))[:40], now),
        model_id=model_id,
        context_percent=json_fields.number(context.get("used_percentage")),
        transcript=json_fields.text(payload.get("transcript_path")),
    )


def _last_request(payload: Json) -> float:
    """Return a moment just before the main thread's last request began, or 0.

    Each request renews the prompt cache, whose expiry the client rounds up to a second.
    """
    cache = json_fields.obj(payload.get("prompt_cache"))
    expires_at = times.moment(cache.get("expires_at"))
    life = _CACHE_LIVES.get(json_fields.text(cache.get("ttl")))
    return expires_at - life - 1 if expires_at and life else 0


def _usage(context: Json, model: str, version: str, now: float) -> Usage | None:
    counted = compaction.context_tokens(json_fields.obj(context.get("current_usage")))
    tokens = counted or json_fields.count(context.get("total_input_tokens"))
    window = json_fields.count(context.get("context_window_size")) or None
    return Usage(tokens, round(now, 3), model, window, version) if tokens else None
