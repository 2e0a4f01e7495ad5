"""Who works next, or until when to wait. Pure: no model has a say in it.

An agent is held by each window at its pause level, by each refusal, and by a backoff. It is free when the
last of its holds ends. The first free agent works; with none, the loop waits for the earliest.
"""

from __future__ import annotations

from typing import NamedTuple

from tower.core import quota, times
from tower.core.loop_terms import Levels
from tower.core.quota import Reading, Refusal

LONGEST_BACKOFF = 10 * times.MINUTE


class Standing(NamedTuple):
    title: str
    readings: dict[str, Reading]
    refusals: list[Refusal]  # Those that bind its model.
    retry_at: float = 0


class Hold(NamedTuple):
    until: float
    why: str
    backoff: bool = False


def choose(standings: list[Standing], levels: Levels, margin: float, now: float) -> int | Hold:
    """The place of the first agent that is free, or the hold that frees one soonest."""
    holds = [hold(standing, levels, margin) for standing in standings]
    return next((place for place, it in enumerate(holds) if it.until <= now), min(holds))


def hold(standing: Standing, levels: Levels, margin: float) -> Hold:
    title, readings = standing.title, standing.readings
    holds = [Hold(standing.retry_at, f"{title} is backing off after a fault", backoff=True)]
    for window, reading in readings.items():
        if levels.pause(window, reading.percent):
            why = f"{title}'s {quota.label(window)} window is at {quota.percent_text(reading.percent)}"
            holds.append(Hold(quota.ends_at(window, reading) + margin, why))
    for refusal in quota.standing(standing.refusals, readings):
        limit = refusal.model or quota.LABELS.get(refusal.limit, refusal.limit)
        holds.append(Hold(refusal.resets_at + margin, f"{title} was refused at its {limit} limit"))
    return max(holds)


def backoff(faults: int) -> float:
    """Seconds to wait after so many faults in a row."""
    return float(min(LONGEST_BACKOFF, 2 ** min(faults, 16)))
