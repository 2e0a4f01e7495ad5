"""When the present pace fills a window. With too little to go on, there is no answer."""

from __future__ import annotations

from tower.core import quota, times
from tower.core.quota import FIVE_HOUR, SEVEN_DAY, Reading

# A week's pace has to include the hours off, or every busy morning would predict a wall.
_LOOK_BACK = {FIVE_HOUR: 30 * times.MINUTE, SEVEN_DAY: 2 * times.DAY}
_LEAST_SPAN = {FIVE_HOUR: 5 * times.MINUTE, SEVEN_DAY: 12 * times.HOUR}
_LEAST_STEPS = 3
_LEAST_RISE = 2
_STEPS_KEPT = 12
_JITTER = 2  # Replies to parallel sessions arrive out of order, so a small fall is no reset.
_RESET_DRIFT = 10 * times.MINUTE


def same_window(reset: float | None, other: float | None) -> bool:
    return reset is None or other is None or abs(reset - other) <= _RESET_DRIFT


def trail(window: str, old: Reading | None, new: Reading) -> tuple[tuple[float, float], ...]:
    """The steps before `new` that its pace is measured over: recent, thinned, and in the same window."""
    if old is None or new.percent < old.percent - _JITTER or not same_window(old.resets_at, new.resets_at):
        return ()
    steps = old.trail
    look_back = _LOOK_BACK[quota.period_of(window)]
    if not steps or old.seen_at - steps[-1][0] >= look_back / _STEPS_KEPT:
        steps = (*steps, (old.seen_at, old.percent))
    return tuple(step for step in steps if 0 < new.seen_at - step[0] <= look_back)


def full_by(window: str, reading: Reading, now: float) -> float | None:
    """The moment of 100%, if it comes before the reset."""
    if len(reading.trail) + 1 < _LEAST_STEPS or now - reading.seen_at > quota.STALE_AFTER:
        return None
    since, start = reading.trail[0]
    elapsed, rise = reading.seen_at - since, reading.percent - start
    if elapsed < _LEAST_SPAN[quota.period_of(window)] or rise < _LEAST_RISE or reading.resets_at is None:
        return None
    full = reading.seen_at + (100 - reading.percent) * elapsed / rise
    return full if now < full < reading.resets_at else None


def phrase(window: str, reading: Reading, now: float) -> str | None:
    full = full_by(window, reading, now)
    return None if full is None else f"at this pace, full by {times.clock(full, now)}"
