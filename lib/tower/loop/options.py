"""A run's flags. They are stored with it, so that `tower loop` alone carries on as before."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta

from tower.core import times
from tower.core.json_fields import Json
from tower.core.loop_terms import Levels
from tower.store.config import Config

OFF = "off"
USUAL_AGENT = "claude"
_USUAL_TIME = 12 * times.HOUR
_LONGEST = 366 * times.DAY
_UNITS = {"s": 1, "m": times.MINUTE, "h": times.HOUR, "d": times.DAY}
_AMOUNT = r"(\d{1,9}(?:\.\d{1,3})?)([smhd])"


@dataclass(frozen=True)
class Options:
    """Durations are seconds."""

    pause_at: float
    weekly_pause_at: float
    critical_at: float
    stuck_after: int
    agents: list[str] = field(default_factory=lambda: [USUAL_AGENT])
    client_arguments: dict[str, list[str]] = field(default_factory=dict)  # By agent.
    check: str = ""
    commit: bool = False
    reset_margin: float = 60
    max_wait: float = 6 * times.HOUR
    max_sessions: int | None = None
    max_time: float | str | None = None  # Or OFF.
    until: str | None = None
    idle_timeout: float = 30 * times.MINUTE
    allow_billing: bool = False
    max_cost: float | None = None
    notify: str = ""

    @classmethod
    def of(cls, flags: Json, config: Config, allow_billing: bool) -> Options:
        settings: Json = {
            "pause_at": config.loop_pause_at,
            "weekly_pause_at": config.loop_weekly_pause_at,
            "critical_at": min(config.context_critical_at, Config().context_critical_at),
            "stuck_after": config.loop_stuck_after,
        }
        known = {it.name: flags[it.name] for it in fields(cls) if it.name in flags}
        settings |= known | {"allow_billing": allow_billing}
        return cls(**settings)

    @property
    def levels(self) -> Levels:
        return Levels(self.pause_at, self.weekly_pause_at, self.critical_at, self.allow_billing)

    def deadline(self, now: float) -> tuple[float, str]:
        """When a run that starts now has to end, and the flag that says so."""
        limits = [(math.inf, "")]
        if self.until and self.until != OFF:
            limits.append((_next(self.until, now), f"--until {self.until}"))
        length = _USUAL_TIME if self.max_time is None and len(limits) == 1 else self.max_time
        if isinstance(length, (int, float)):
            limits.append((now + length, f"--max-time {times.span(length)}"))
        return min(limits)


def duration(word: str) -> float:
    """Seconds in `90s`, `30m`, `1h30m` or `0`. Raises `ValueError`."""
    word = word.strip().lower()
    if word != "0" and not re.fullmatch(f"(?:{_AMOUNT})+", word):
        raise ValueError("expected a duration such as 90s, 30m or 8h")
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, word))
    if seconds > _LONGEST:
        raise ValueError("expected at most a year")
    return seconds


def time_of_day(word: str) -> str:
    """Raises `ValueError`."""
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", word.strip()):
        raise ValueError("expected a time of day such as 07:00")
    return word.strip()


def _next(time_of_day: str, now: float) -> float:
    hour, minute = map(int, time_of_day.split(":"))
    today = datetime.fromtimestamp(now).replace(hour=hour, minute=minute, second=0, microsecond=0)
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()
