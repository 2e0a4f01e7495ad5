"""What every provider's rows are made from."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass

from tower.clients.lookups import Lookups, Question
from tower.core import times
from tower.core.json_fields import (
    get_str,
)
from tower.core.quota import Account, Reading, Refusal
from tower.monitor.usage import rows
from tower.monitor.usage.rows import Gauge, Plan
from tower.store import cache, refusals
from tower.store.config import Config
from tower.store.state import State

_PLAN_LIFE = times.HOUR


@dataclass(frozen=True)
class Sources:
    now: float
    config: Config
    state: State
    lookups: Lookups
    wants_plans: bool

    def accounts(self, current: Account) -> list[Account]:
        """`current`, then the same provider's other accounts of which anything is known."""
        known = (*self.state.accounts(), *refusals.accounts(self.now))
        others = {account.name: account for account in known if account.provider == current.provider}
        others.pop(current.name, None)
        return [current, *sorted(others.values())]

    def refusals(self, account: Account) -> list[Refusal]:
        return refusals.of(account, self.now)

    def gauge(self, window: str, reading: Reading) -> Gauge:
        return rows.gauge(window, reading, self.now, self.config.quota_forecast)

    def gauges(self, readings: dict[str, Reading]) -> list[Gauge]:
        return rows.gauges(readings, self.now, forecasts=self.config.quota_forecast)

    def plan(
        self, account: Account, *, seen: str | None = None, ask: Callable[[], str | None] | None = None
    ) -> Plan:
        """The plan that the user entered, else the one `seen` in passing, else the client's answer."""
        if entered := self.config.values[f"{account.provider}.plan"].strip():
            return Plan(entered, manual=True)
        if seen or not (ask and self.wants_plans and shutil.which(account.provider)):
            return Plan(seen)
        known = self.lookups.get(Question(cache.path(account, "plan"), lambda _: {"plan": ask()}, _PLAN_LIFE))
        name = get_str(known.answer, "plan") or None
        outdated = any(it.seen_at > known.asked_at for it in self.state.readings(account).values())
        return Plan(name, pending=known.pending, failure=None if name or outdated else known.failure)
