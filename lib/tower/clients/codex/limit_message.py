"""Reading the message with which Codex reports a refusal.

A refusal may come with no figures, and then its message is the only source of the reset. These are its forms:

    You've hit your usage limit. ... try again at 12:55 PM.
    You've hit your usage limit. ... try again at Dec 28th, 2026 10:25 PM.
    You've hit your usage limit. ... try again in 2 hours 30 minutes.
    You've hit your usage limit for GPT-5.3-Codex-Spark. ... try again later.
"""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from tower.core import times

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SECONDS_BY_UNIT = {"day": times.DAY, "hour": times.HOUR, "minute": times.MINUTE}

_MODEL = re.compile(r"usage limit for (?P<model>\S+?)\.(?:\s|$)")
_CLOCK_TIME = re.compile(
    rf"again at (?:(?P<month>{'|'.join(_MONTHS)}) (?P<day>\d\d?)\w\w, (?P<year>\d{{4}}) )?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d) (?P<half_of_day>AM|PM)"
)
_COUNTDOWN = re.compile(r"again in (?P<duration>(?:\d{1,4} (?:day|hour|minute)s? ?)+)")
_COUNT_AND_UNIT = re.compile(r"(\d+) (day|hour|minute)")


class StatedLimit(NamedTuple):
    """What a message says of the limit that was hit."""

    resets_at: float | None
    model: str | None  # This is set if only one model's own pool is spent.


def read(message: str, said_at: float) -> StatedLimit:
    """Return what a message says. It drops the seconds, so the reset is the end of the minute it names."""
    named_minute = _clock_time_in(message, said_at) or _end_of_countdown_in(message, said_at)
    named_model = _MODEL.search(message)
    return StatedLimit(
        resets_at=named_minute + times.MINUTE if named_minute else None,
        model=named_model["model"] if named_model else None,
    )


def _clock_time_in(message: str, said_at: float) -> float | None:
    """Return the moment in `again at ...`. It is in local time, and has a date only if it is not today.

    When the clocks go back, an hour comes twice. The later is taken, so that no session starts too early.
    """
    match = _CLOCK_TIME.search(message)
    if not match:
        return None
    if match["month"]:
        month = _MONTHS.index(match["month"]) + 1
        try:
            midnight = datetime(int(match["year"]), month, int(match["day"]))
        except ValueError:
            return None
    else:
        midnight = datetime.fromtimestamp(said_at).replace(hour=0, minute=0, second=0, microsecond=0)
    hour = int(match["hour"]) % 12
    if match["half_of_day"] == "PM":
        hour += 12
    named = midnight + timedelta(hours=hour, minutes=int(match["minute"]))
    return max(named.replace(fold=0).timestamp(), named.replace(fold=1).timestamp())


def _end_of_countdown_in(message: str, said_at: float) -> float | None:
    """Return the moment at which `again in ...` runs out."""
    match = _COUNTDOWN.search(message)
    if not match:
        return None
    parts = _COUNT_AND_UNIT.findall(match["duration"])
    seconds = sum(int(count) * _SECONDS_BY_UNIT[unit] for count, unit in parts)
    return int(said_at) + seconds
