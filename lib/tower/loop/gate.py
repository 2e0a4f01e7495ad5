"""Which agent works next, or until when to wait. These are pure functions.

Four things can hold an agent: a window at its pause level, its budget, a refusal, and a backoff after a
fault. The agent is free when the last of its holds ends. The first free agent works. If none is free, the
loop waits for the one that is free soonest.

To add a reason to pause:

1. If it is a limit on a window's use, it belongs in `budget`, whose opening says how.
2. Otherwise, put what it depends on in `AgentStanding`, which `limits` fills in, and add a `Hold` below.
3. If it also has to end a running session, add a `WindDown` in `tracker`. A new `journal.Ending` for that
   goes in `outcome.CURED_BY_WAITING` too, or such sessions would count as stuck.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tower.core import quota, times
from tower.core.loop_terms import Levels
from tower.core.quota import Reading, Refusal

LONGEST_BACKOFF = 10 * times.MINUTE
LONGEST_BACKOFF_AT_START = times.MINUTE  # A client that cannot start makes no request, so tries are free.
_MOST_DOUBLINGS = 16


class AgentStanding(NamedTuple):
    """All that can hold one agent."""

    title: str
    readings: dict[str, Reading]
    refusals: list[Refusal]  # Those that bind its model.
    retry_at: float = 0  # The end of its backoff.
    budget_holds: Sequence[Hold] = ()


class Hold(NamedTuple):
    """Why an agent waits, and until when."""

    until: float  # Infinite if no wait ends it.
    why: str
    is_backoff: bool = False
    advice: str = ""  # What to type to lift it, if it is a limit that the user set.


def choose(standings: list[AgentStanding], levels: Levels, margin: float, now: float) -> int | Hold:
    """Return the index of the first agent that is free, or else the hold that ends soonest."""
    holds = [longest_hold(standing, levels, margin) for standing in standings]
    for index, hold in enumerate(holds):
        if hold.until <= now:
            return index
    return min(holds)


def longest_hold(standing: AgentStanding, levels: Levels, margin: float) -> Hold:
    """Return the last of an agent's holds to end, which may be in the past.

    `margin` is added to each reset, since the vendor's clock and this one may differ.
    """
    title = standing.title
    holds = [Hold(standing.retry_at, f"{title} is backing off before its next try", is_backoff=True)]
    for window, reading in standing.readings.items():
        if levels.should_pause(window, reading.percent):
            why = f"{title}'s {quota.label(window)} window is at {quota.percent_text(reading.percent)}"
            holds.append(Hold(quota.ends_at(window, reading) + margin, why))
    for refusal in quota.refusals_in_force(standing.refusals, standing.readings):
        why = f"{title} was refused at its {limit_name(refusal.limit, refusal.model)} limit"
        holds.append(Hold(refusal.resets_at + margin, why))
    return max([*holds, *standing.budget_holds])


def limit_name(limit: str, model: str | None) -> str:
    """Return the word that goes before "limit" in a message: a model's name, `5-hour` or `weekly`."""
    if model:
        return model
    return quota.label(limit) if limit in quota.WINDOWS else "usage"


def backoff(faults: int) -> float:
    """Return the seconds to wait after so many faults in a row."""
    return float(min(LONGEST_BACKOFF, 2 ** min(faults, _MOST_DOUBLINGS)))
