"""What Claude Code hands its statusline."""

from __future__ import annotations

import os

from tower.clients.claude import compaction
from tower.core import quota, times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    Json,
    get_count,
    get_number,
    get_object,
    get_str,
)
from tower.core.merge import StatuslineReport
from tower.core.session_state import ContextUsage

ENTERED_AGAIN = "TOWER_AGAIN"  # Set when a statusline that Tower wraps has called the wrapper in turn.
_CACHE_LIVES = {"5m": 5 * times.MINUTE, "1h": times.HOUR}


class StatuslineInput(NamedTuple):
    session: str
    folder: str
    model: str  # For a person to read.
    report: StatuslineReport
    usage: ContextUsage | None  # None before the first reply, and just after a compaction.
    model_id: str = ""
    context_percent: float | None = None  # The client's own figure.
    transcript: str = ""


def read(payload: Json, now: float) -> StatuslineInput:
    limits, model = get_object(payload, "rate_limits"), get_object(payload, "model")
    windows = ((window, get_object(limits, window)) for window in quota.WINDOWS)
    figures = {
        window: figure
        for window, it in windows
        if (figure := quota.figure(it.get("used_percentage"), it.get("resets_at")))
    }
    started_in = get_str(payload.get("workspace"), "project_dir")
    folders = (os.environ.get("CLAUDE_PROJECT_DIR", ""), started_in, get_str(payload, "cwd"))
    api_ms = get_count(payload.get("cost"), "total_api_duration_ms")
    process = os.environ.get("CLAUDE_PID", "")
    model_id = get_str(model, "id")[:100]
    context = get_object(payload, "context_window")
    return StatuslineInput(
        session=get_str(payload, "session_id")[:100],
        folder=next(filter(os.path.isdir, folders), "."),
        model=get_str(model, "display_name") or model_id,
        report=StatuslineReport(
            api_ms, figures, int(process) if process.isdecimal() else 0, _last_request(payload)
        ),
        usage=_usage(context, model_id, get_str(payload, "version")[:40], now),
        model_id=model_id,
        context_percent=get_number(context, "used_percentage"),
        transcript=get_str(payload, "transcript_path"),
    )


def _last_request(payload: Json) -> float:
    """Return a moment just before the main thread's last request began, or 0.

    Each request renews the prompt cache, whose expiry the client rounds up to a second.
    """
    cache = get_object(payload, "prompt_cache")
    expires_at = times.moment(cache.get("expires_at"))
    life = _CACHE_LIVES.get(get_str(cache, "ttl"))
    return expires_at - life - 1 if expires_at and life else 0


def _usage(context: Json, model: str, version: str, now: float) -> ContextUsage | None:
    counted = compaction.context_tokens(get_object(context, "current_usage"))
    tokens = counted or get_count(context, "total_input_tokens")
    window = get_count(context, "context_window_size") or None
    return ContextUsage(tokens, round(now, 3), model, window, version) if tokens else None
