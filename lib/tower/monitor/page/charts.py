"""Each window's history, cut to what its chart shows."""

from __future__ import annotations

from collections import defaultdict

from tower.core import quota, times
from tower.core.json_fields import Json
from tower.core.quota import Account
from tower.store import quota_history

_SLOTS = 240  # A chart is no more points wide.


def _span(window: str) -> int:
    return times.DAY if window == quota.FIVE_HOUR else 14 * times.DAY


def series(now: float) -> list[Json]:
    slots: dict[tuple[Account, str | None, str], dict[int, quota_history.Step]] = defaultdict(dict)
    for step in sorted(quota_history.read(), key=lambda step: step.at):
        if now - _span(step.window) <= step.at <= now:
            line = slots[step.account, step.pool, step.window]
            slot = int(step.at * _SLOTS / _span(step.window))
            if slot not in line or step.percent >= line[slot].percent:  # Thinning must not lose a peak.
                line[slot] = step
    return [
        {
            "provider": account.provider,
            "account": account.name,
            "pool": pool,
            "window": window,
            "span": _span(window),
            "lasts": quota.LENGTHS.get(window, _span(window)),
            "points": [(int(step.at), step.percent) for step in line.values()],
        }
        for (account, pool, window), line in slots.items()
    ]
