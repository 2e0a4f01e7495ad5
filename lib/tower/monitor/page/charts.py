"""The data for the page's charts: each window's history, cut and thinned to what its chart can show."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from tower.core import quota, times
from tower.core.json_fields import Json
from tower.core.quota import Account
from tower.store import quota_history
from tower.store.quota_history import Step

_POINTS_PER_CHART = 240


class _ChartKey(NamedTuple):
    account: Account
    pool: str | None
    window: str


def read_series(now: float) -> list[Json]:
    """Return a series of points for each window that has a recent history."""
    steps_by_chart: dict[_ChartKey, list[Step]] = defaultdict(list)
    for step in sorted(quota_history.read(), key=lambda step: step.at):
        if now - _seconds_shown(step.window) <= step.at <= now:
            steps_by_chart[_ChartKey(step.account, step.pool, step.window)].append(step)
    return [_series_json(chart, steps) for chart, steps in steps_by_chart.items()]


def _seconds_shown(window: str) -> int:
    """Return how far back the window's chart reaches."""
    return times.DAY if window == quota.FIVE_HOUR else 14 * times.DAY


def _series_json(chart: _ChartKey, steps: list[Step]) -> Json:
    seconds_shown = _seconds_shown(chart.window)
    return {
        "provider": chart.account.provider,
        "account": chart.account.name,
        "pool": chart.pool,
        "window": chart.window,
        "span": seconds_shown,
        "lasts": quota.LENGTHS.get(chart.window, seconds_shown),  # The length of the window itself.
        "points": [(int(step.at), step.percent) for step in _thin(steps, seconds_shown)],
    }


def _thin(steps: list[Step], seconds_shown: int) -> list[Step]:
    """Return the highest step in each slot of time, so that thinning loses no peak."""
    highest_by_slot: dict[int, Step] = {}
    for step in steps:
        slot = int(step.at * _POINTS_PER_CHART / seconds_shown)
        if slot not in highest_by_slot or step.percent >= highest_by_slot[slot].percent:
            highest_by_slot[slot] = step
    return list(highest_by_slot.values())
