"""One account as its vendor knows it, and what its user allows the loops to take of it.

The sizes are made up. The week holds few windows and a reply is large, so that a week takes few replies.
"""

from __future__ import annotations

import random
from dataclasses import dataclass
from typing import NamedTuple

from tower.core import events
from tower.core.json_fields import Json
from tower.core.quota import FIVE_HOUR, FULL, SEVEN_DAY, Figure
from tower.core.times import DAY, HOUR

WEEK = 7 * DAY
FIVE_HOURS = 5 * HOUR
WINDOWS_IN_A_WEEK = 6  # So many full 5-hour windows fill the weekly one.


@dataclass(eq=False)
class Window:
    resets_at: int
    used: float = 0


class Vendor:
    def __init__(self, dice: random.Random, now: float) -> None:
        seconds_left = dice.randrange(1, WEEK)
        self.five_hour = Window(resets_at=0)
        self._week = Window(int(now) + seconds_left, FULL * (1 - seconds_left / WEEK) * dice.uniform(0.5, 1))

    def week(self, now: float) -> Window:
        if now >= self._week.resets_at:
            self._week = Window(self._week.resets_at + WEEK)
        return self._week

    def serve(self, points: float, now: float) -> events.Refused | None:
        """Take a request of so many 5-hour points, unless a window is full. It opens a window if none is."""
        week = self.week(now)
        if week.used >= FULL:
            return events.Refused(SEVEN_DAY, week.resets_at)
        if now >= self.five_hour.resets_at:
            self.five_hour = Window(int(now) + FIVE_HOURS)
        if self.five_hour.used >= FULL:
            return events.Refused(FIVE_HOUR, self.five_hour.resets_at)
        self.five_hour.used += points
        week.used += points / WINDOWS_IN_A_WEEK
        return None

    def figures(self, now: float) -> dict[str, Figure]:
        """Return what a client is told of the open windows: whole percents, rounded down."""
        windows = {FIVE_HOUR: self.five_hour, SEVEN_DAY: self.week(now)}
        return {
            name: Figure(min(FULL, int(window.used)), window.resets_at)
            for name, window in windows.items()
            if now < window.resets_at
        }


class Wishes(NamedTuple):
    """The limits that the user gives every command of one week. The names are the loop's."""

    pause_at: int
    weekly_pause_at: int
    leave: int | None = None
    pace: int | None = None
    spend: int | None = None

    @classmethod
    def pick(cls, dice: random.Random) -> Wishes:
        return cls(
            pause_at=dice.choice([80, 95]),
            weekly_pause_at=dice.choice([80, 95]),
            leave=dice.choice([None, 30, 50]),
            pace=dice.choice([None, 5, 15]),
            spend=dice.choice([None, 8, 15]),
        )

    def flags(self) -> Json:
        return {name: value for name, value in self._asdict().items() if value is not None}
