"""What is true in a simulated night, whatever the loop believes: the clock, the subscriptions and the work.

The odds and the pace are made up. They are far worse than a real night's, so that rare meetings happen.
"""

from __future__ import annotations

import math
import random
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from bench.simulation.counts import Counts, Hazard
from tower.core import events
from tower.core.quota import FIVE_HOUR, FULL, SEVEN_DAY, Figure
from tower.core.times import DAY, HOUR, MINUTE

EVENING = 1_800_000_000
MODEL = "opus"
COMPACTION_POINT = 450_000
POLL_SECONDS = 20  # The loop looks at a running client this often. A real one is polled far more.

# The flags that the loop is given.
PAUSE_AT = 95
CRITICAL_AT = 85
RESET_MARGIN = 60
IDLE_TIMEOUT = 30 * MINUTE

_ENDLESS = 1000  # Steps of work that no night finishes.
_WEEKLY_RESET = EVENING + 3 * DAY
_MEAN_TIME_TO_A_KILL = 12 * HOUR
_MEAN_TIME_TO_A_CLOCK_JUMP = 12 * HOUR


class Killed(BaseException):
    """The loop got kill -9, or the power went."""


class Deadline(NamedTuple):
    at: float
    last_minutes_from: float


class World:
    def __init__(self, seed: int, project: Path) -> None:
        self.dice = random.Random(seed)
        self.project = project
        self.counts = Counts()
        self.now = float(EVENING)  # The vendors go by this clock too.
        self.tick = 0.0  # This clock never jumps.
        self.last_upset = -math.inf  # The tick of the last kill or jump of the clock.
        self.morning = EVENING + self.dice.choice([HOUR, 12 * HOUR, 12 * HOUR])
        self.deadline = Deadline(math.inf, math.inf)  # Set each time that the loop is started.
        self.steps_left = self.dice.choice([8, 25, _ENDLESS])
        self.has_check = self.chance(0.6)
        self._last_number = 0

    def chance(self, odds: float) -> bool:
        return self.dice.random() < odds

    def happens(self, hazard: Hazard, odds: float) -> bool:
        """Return whether a hazard happens now, and count it if so."""
        if not self.chance(odds):
            return False
        self.counts[hazard] += 1
        return True

    def unique(self, noun: str) -> str:
        """Return a text that is part of no other, so that the scorer can look for it."""
        self._last_number += 1
        return f"{noun} {self._last_number:04}"

    def advance(self, seconds: float) -> None:
        """Let time pass. The clock may jump, and the loop may be killed."""
        self.now += seconds
        self.tick += seconds
        if self.happens(Hazard.CLOCK_JUMP, seconds / _MEAN_TIME_TO_A_CLOCK_JUMP):
            self.now += self.dice.choice([-10 * MINUTE, 3 * MINUTE, HOUR])
            self.last_upset = self.tick
        if self.happens(Hazard.KILL, seconds / _MEAN_TIME_TO_A_KILL):
            raise Killed


class Failure(Enum):
    """Why an agent cannot start."""

    LOGIN = auto()
    CLIENT_MISSING = auto()
    CLIENT_BROKEN = auto()
    FINAL_REFUSAL = auto()


class _Outage(NamedTuple):
    failure: Failure
    until: float


class Subscription:
    """One agent's account, as its vendor knows it."""

    def __init__(self, world: World) -> None:
        self.has_extra_usage = world.chance(0.3)
        self._world = world
        self._five_hour_percent = world.dice.uniform(0, 90)
        self._weekly_percent = world.dice.uniform(0, 85)
        self._resets_at = EVENING + world.dice.randrange(5 * HOUR)
        self._model_refused_until = 0
        self._outage: _Outage | None = None

    def failure_to_start(self) -> Failure | None:
        """Return what keeps a session from starting now, if anything does."""
        if self._outage is None or self._world.now >= self._outage.until:
            self._outage = self._new_outage()
        return self._outage.failure if self._outage else None

    def refusal(self) -> events.Refused | None:
        """Return the limit that a request made now would pass, if any."""
        world = self._world
        if world.now >= self._resets_at:
            self._five_hour_percent = 0
            self._resets_at = int(world.now) + 5 * HOUR
        if world.happens(Hazard.OUTSIDE_USE, 0.004):
            self._five_hour_percent = FULL
        if world.chance(0.002):
            self._model_refused_until = int(world.now) + world.dice.choice([2 * HOUR, 2 * DAY])

        if self._weekly_percent >= FULL:
            return events.Refused(SEVEN_DAY, _WEEKLY_RESET)
        if self._five_hour_percent >= FULL:
            return events.Refused(FIVE_HOUR, self._resets_at)
        if world.now < self._model_refused_until:
            return events.Refused(f"seven_day_{MODEL}", self._model_refused_until, MODEL)
        return None

    def spend(self, at_most: float) -> events.Measured:
        """Use up to so many points of the 5-hour window, and return the figures."""
        points = self._world.dice.uniform(0, at_most)
        self._five_hour_percent = min(FULL, self._five_hour_percent + points)
        self._weekly_percent = min(FULL, self._weekly_percent + points / 12)
        return events.Measured(
            {
                FIVE_HOUR: Figure(self._five_hour_percent, self._resets_at),
                SEVEN_DAY: Figure(self._weekly_percent, _WEEKLY_RESET),
            }
        )

    def _new_outage(self) -> _Outage | None:
        world = self._world
        failure = world.dice.choice([Failure.LOGIN, Failure.CLIENT_MISSING, Failure.CLIENT_BROKEN])
        if world.happens(Hazard.SHORT_OUTAGE, 0.06):
            return _Outage(failure, until=world.now + world.dice.choice([8, 40, 5 * MINUTE]))
        if world.happens(Hazard.LASTING_OUTAGE, 0.01):
            return _Outage(failure, until=math.inf)
        if world.happens(Hazard.FINAL_REFUSAL, 0.01):
            return _Outage(Failure.FINAL_REFUSAL, until=math.inf)
        return None
