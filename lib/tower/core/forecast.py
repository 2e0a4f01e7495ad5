"""Predicting when a window will be full.

Each reading carries a trail of the recent steps that led to it. The pace is the rise from the oldest step to
the reading, over the time between them. With too few steps, too little time or too small a rise, there is no
forecast.
"""

from __future__ import annotations

from tower.core import quota, times
from tower.core.quota import FIVE_HOUR, SEVEN_DAY, Period, Reading, Trail

# A week's pace has to include the hours off, or every busy morning would predict a full window.
_LOOK_BACK: dict[Period, int] = {FIVE_HOUR: 30 * times.MINUTE, SEVEN_DAY: 2 * times.DAY}
_MIN_ELAPSED: dict[Period, int] = {FIVE_HOUR: 5 * times.MINUTE, SEVEN_DAY: 12 * times.HOUR}
_MIN_TRAIL_STEPS = 2
_MIN_RISE_POINTS = 2
_STEPS_PER_LOOK_BACK = 12
_JITTER_POINTS = 2  # Replies to parallel sessions arrive out of order, so a small fall is not a reset.
_RESET_DRIFT = 10 * times.MINUTE


def same_window(reset: float | None, other: float | None) -> bool:
    """Return whether two reset times can belong to the same window. An unknown one matches any."""
    if reset is None or other is None:
        return True
    return abs(reset - other) <= _RESET_DRIFT


def extend_trail(window: str, old: Reading | None, new: Reading) -> Trail:
    """Return the trail for `new`, which follows `old`. A reset starts an empty trail."""
    if old is None or _has_reset(old, new):
        return ()
    look_back = _LOOK_BACK[quota.period_of(window)]
    steps = list(old.trail)
    if _is_due_as_step(old, spacing=look_back / _STEPS_PER_LOOK_BACK):
        steps.append((old.seen_at, old.percent))
    return tuple((at, percent) for at, percent in steps if 0 < new.seen_at - at <= look_back)


def _has_reset(old: Reading, new: Reading) -> bool:
    has_fallen = new.percent < old.percent - _JITTER_POINTS
    return has_fallen or not same_window(old.resets_at, new.resets_at)


def _is_due_as_step(reading: Reading, spacing: float) -> bool:
    """Return whether the reading is far enough from its last step to be kept. This keeps the trail short."""
    if not reading.trail:
        return True
    last_step_at, _ = reading.trail[-1]
    return reading.seen_at - last_step_at >= spacing


def full_by(window: str, reading: Reading, now: float) -> float | None:
    """Return when the present pace reaches 100%, or None if that is unknown or the reset comes first."""
    is_stale = now - reading.seen_at > quota.STALE_AFTER
    if is_stale or len(reading.trail) < _MIN_TRAIL_STEPS or reading.resets_at is None:
        return None

    first_at, first_percent = reading.trail[0]
    elapsed = reading.seen_at - first_at
    rise = reading.percent - first_percent
    if elapsed < _MIN_ELAPSED[quota.period_of(window)] or rise < _MIN_RISE_POINTS:
        return None

    points_left = quota.FULL - reading.percent
    full_at = reading.seen_at + points_left * elapsed / rise
    return full_at if now < full_at < reading.resets_at else None


def phrase(window: str, reading: Reading, now: float) -> str | None:
    """Return the forecast in words, or None if there is none."""
    full_at = full_by(window, reading, now)
    if full_at is None:
        return None
    return f"at this pace, full by {times.clock(full_at, now)}"
