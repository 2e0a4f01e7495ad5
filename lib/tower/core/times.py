"""Parsing and formatting times. Inside Tower, a time is in epoch seconds and a duration is in seconds."""

from __future__ import annotations

import time

from tower.core.fast_typing import datetime, timezone
from tower.core.json_fields import as_number

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_LATEST_PLAUSIBLE = 10**10  # The year 2286. A larger number is in milliseconds, or is not a time.


def parse(value: object) -> float | None:
    """Return epoch seconds from a number or from ISO 8601 text, or None if `value` is not a time.

    Text with no offset is taken as UTC.
    """
    seconds = _parse_iso(value) if isinstance(value, str) else as_number(value)
    if seconds is None or not 0 < seconds < _LATEST_PLAUSIBLE:
        return None
    return seconds


def _parse_iso(text: str) -> float | None:
    # Before 3.11, Python accepts no "Z", and only three or six decimals.
    text = text.strip().upper().replace("Z", "+00:00")
    text = _with_six_decimals(text)
    try:
        parsed = datetime.fromisoformat(text)
        if parsed.tzinfo is None:
            parsed = parsed.replace(tzinfo=timezone.utc)
        return parsed.timestamp()
    except (ValueError, OverflowError):
        return None


def _with_six_decimals(text: str) -> str:
    """Return an ISO 8601 time with its fraction, if it has one, cut or padded to six digits."""
    whole_seconds, dot, rest = text.partition(".")
    if not dot:
        return text
    offset = rest.lstrip("0123456789")
    decimals = rest.removesuffix(offset)
    return f"{whole_seconds}.{decimals[:6].ljust(6, '0')}{offset}"


def iso(at: float) -> str:
    """Return local time with its offset, for files that people read. A whole second has no decimals."""
    local = datetime.fromtimestamp(at, timezone.utc).astimezone()
    has_fraction = at % 1 != 0
    return local.isoformat(timespec="milliseconds" if has_fraction else "seconds")


def clock(at: float, now: float) -> str:
    """Return `14:30`, or `Sun 27 Dec 10:25` when the time alone could mean another day."""
    is_near = abs(at - now) < 12 * HOUR
    layout = "%H:%M" if is_near else "%a %d %b %H:%M"
    return time.strftime(layout, time.localtime(at))


def date(at: float) -> str:
    """Return `Sun 27 Dec 2026 10:25`."""
    return time.strftime("%a %d %b %Y %H:%M", time.localtime(at))


def span(seconds: float) -> str:
    """Return a duration as `45s`, `12m`, `1h12m` or `2d3h`. A negative one is `0s`."""
    days, rest = divmod(max(0, int(seconds)), DAY)
    hours, rest = divmod(rest, HOUR)
    minutes, rest = divmod(rest, MINUTE)
    if days:
        return f"{days}d{hours}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    if minutes:
        return f"{minutes}m"
    return f"{rest}s"
