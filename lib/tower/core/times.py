"""Moments are epoch seconds everywhere. This is how they are read and written."""

from __future__ import annotations

import time

from tower.core.fast_typing import datetime, timezone
from tower.core.json_fields import (
    as_number,
)

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
_LATEST = 10**10  # The year 2286. A larger number is milliseconds, or no time at all.


def moment(value: object) -> float | None:
    """Epoch seconds from a number or from ISO 8601 text, which is UTC unless it says otherwise."""
    seconds = _from_iso(value) if isinstance(value, str) else as_number(value)
    return seconds if seconds is not None and 0 < seconds < _LATEST else None


def _from_iso(text: str) -> float | None:
    text = text.strip().upper().replace("Z", "+00:00")
    head, dot, rest = text.partition(".")
    if dot:  # Before 3.11, Python takes only three or six decimals.
        zone = rest.lstrip("0123456789")
        text = f"{head}.{rest[: len(rest) - len(zone)][:6]:0<6}{zone}"
    try:
        parsed = datetime.fromisoformat(text)
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=timezone.utc)).timestamp()
    except (ValueError, OverflowError):
        return None


def iso(at: float) -> str:
    """Local time with its offset, for files that people read. Fractions appear only if `at` has one."""
    local = datetime.fromtimestamp(at, timezone.utc).astimezone()
    return local.isoformat(timespec="milliseconds" if at % 1 else "seconds")


def clock(at: float, now: float) -> str:
    """`14:30`, or `Sun 27 Dec 10:25` when the time alone could mean another day."""
    return time.strftime("%H:%M" if abs(at - now) < 12 * HOUR else "%a %d %b %H:%M", time.localtime(at))


def date(at: float) -> str:
    return time.strftime("%a %d %b %Y %H:%M", time.localtime(at))


def span(seconds: float) -> str:
    """`45s`, `12m`, `1h12m` or `2d3h`."""
    whole = max(0, int(seconds))
    if whole < MINUTE:
        return f"{whole}s"
    if whole < HOUR:
        return f"{whole // MINUTE}m"
    if whole < DAY:
        return f"{whole // HOUR}h{whole % HOUR // MINUTE:02}m"
    return f"{whole // DAY}d{whole % DAY // HOUR}h"
