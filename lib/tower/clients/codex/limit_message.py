"""What Codex's message at the wall gives away. It is the only source when the windows come back empty."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from tower.core import times

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MODEL = re.compile(r"usage limit for (\S+?)\.(?:\s|$)")
_AT = re.compile(
    rf"again at (?:(?P<month>{'|'.join(_MONTHS)}) (?P<day>\d\d?)\w\w, (?P<year>\d{{4}}) )?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d) (?P<half>[AP])M"
)
_IN = re.compile(r"again in ((?:\d{1,4} (?:day|hour|minute)s? ?)+)")
_UNITS = {"day": times.DAY, "hour": times.HOUR, "minute": times.MINUTE}


class Wall(NamedTuple):
    resets_at: float | None
    model: str | None  # Set when only this model's pool is spent.


def read(message: str, said_at: float) -> Wall:
    """The message drops the seconds, so the reset given here is the end of the minute that it names."""
    model = _MODEL.search(message)
    named = _clock_time(message, said_at) or _countdown(message, said_at)
    return Wall(named and named + times.MINUTE, model[1] if model else None)


def _clock_time(message: str, said_at: float) -> float | None:
    """Local time, with a date only if it is not today's."""
    if not (found := _AT.search(message)):
        return None
    day = datetime.fromtimestamp(said_at).replace(hour=0, minute=0, second=0, microsecond=0)
    if found["month"]:
        try:
            day = datetime(int(found["year"]), _MONTHS.index(found["month"]) + 1, int(found["day"]))
        except ValueError:
            return None
    hour = int(found["hour"]) % 12 + (12 if found["half"] == "P" else 0)
    return (day + timedelta(hours=hour, minutes=int(found["minute"]))).timestamp()


def _countdown(message: str, said_at: float) -> float | None:
    if not (found := _IN.search(message)):
        return None
    parts = re.findall(r"(\d+) (day|hour|minute)", found[1])
    return int(said_at) + sum(int(count) * _UNITS[unit] for count, unit in parts)
