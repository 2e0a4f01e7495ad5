"""What the usage views show: a row for each account and pool, with a gauge for each window."""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

from tower.clients.lookups import Lookups, Question
from tower.core import forecast, quota, text, times
from tower.core.json_fields import (
    get_str,
)
from tower.core.quota import Account, Reading, Refusal
from tower.monitor.formatting import short_path
from tower.store import cache, quota_history, refusals
from tower.store.config import Config
from tower.store.state import State

NO_RESET = math.inf  # A refusal's `resets_at` when the vendor gave none.
HAS_RESET = "window has reset"
NOT_REPORTED = "not reported"
NO_READING = "no reading yet"


@dataclass(frozen=True)
class Gauge:
    """A window as it stands now. Without a reading it is UNKNOWN, and `unknown` says why."""

    window: str
    reading: Reading | None = None
    unknown: str | None = None
    age: int | None = None
    full_by: float | None = None
    forecast: str | None = None

    @property
    def label(self) -> str:
        return label(self.window)

    @property
    def staleness(self) -> str | None:
        if self.age is None or self.age <= quota.STALE_AFTER:
            return None
        age = f"{self.age // times.MINUTE} min" if self.age < 2 * times.HOUR else times.span(self.age)
        return f"stale ({age} old)"


@dataclass(frozen=True)
class Plan:
    name: str | None = None
    manual: bool = False
    pending: bool = False
    failure: str | None = None


@dataclass(frozen=True)
class Row:
    account: Account
    title: str
    gauges: list[Gauge]
    plan: Plan = field(default_factory=Plan)
    pool: str | None = None
    refusals: list[Refusal] = field(default_factory=list)
    advice: str | None = None  # What would fill an UNKNOWN.
    failure: str | None = None
    pending: bool = False  # New figures are being looked up.

    @property
    def busy(self) -> bool:
        return self.pending or self.plan.pending

    @property
    def folder(self) -> str | None:
        return None if self.account.name == "default" else short_path(self.account.name)

    @property
    def notes(self) -> list[str]:
        no_plan = self.plan.failure and f"No plan shown: {self.plan.failure}."
        return [text.one_line(note, 400) for note in (self.failure, self.advice, no_plan) if note]


def label(window: str) -> str:
    return quota.LABELS.get(window) or window.replace("_", "-")


def gauges(readings: dict[str, Reading], now: float, *, forecasts: bool = True) -> list[Gauge]:
    """The 5-hour and weekly windows always, then any others."""
    missing = NOT_REPORTED if readings else NO_READING
    return [
        gauge(window, readings[window], now, forecasts)
        if window in readings
        else Gauge(window, None, missing)
        for window in dict.fromkeys((*quota.WINDOWS, *readings))
    ]


def gauge(window: str, reading: Reading, now: float, forecasts: bool) -> Gauge:
    usual = window in quota.WINDOWS
    if now >= (quota.ends_at(window, reading) if usual else reading.resets_at or math.inf):
        return Gauge(window, None, HAS_RESET)
    age = max(0, int(now - reading.seen_at))
    if not (usual and forecasts):
        return Gauge(window, reading, age=age)
    full_by, phrase = forecast.full_by(window, reading, now), forecast.phrase(window, reading, now)
    return Gauge(window, reading, age=age, full_by=full_by, forecast=phrase)


def wants_reading(shown: list[Gauge]) -> bool:
    """Whether a new reading would fill anything in."""
    return any(one.unknown in (NO_READING, HAS_RESET) for one in shown)


def steps(
    account: Account, pool: str | None, before: dict[str, Reading], after: dict[str, Reading]
) -> list[quota_history.Step]:
    """For the charts: the windows whose whole percent has changed."""
    return [
        quota_history.Step(reading.seen_at, account, window, reading.percent, pool)
        for window, reading in after.items()
        if window not in before or int(before[window].percent) != int(reading.percent)
    ]


def refusal_text(refusal: Refusal, now: float) -> str:
    what = f"{refusal.model} refused" if refusal.model else "Refused"
    if refusal.resets_at == NO_RESET:
        return text.one_line(f"{what} at {times.clock(refusal.seen_at, now)}; no reset was given")
    limit = f" at the {label(refusal.limit)} limit" if refusal.limit in quota.WINDOWS else ""
    until = f"{times.clock(refusal.resets_at, now)}, in {times.span(refusal.resets_at - now)}"
    return text.one_line(f"{what}{limit} until {until}")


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
        return gauge(window, reading, self.now, self.config.quota_forecast)

    def gauges(self, readings: dict[str, Reading]) -> list[Gauge]:
        return gauges(readings, self.now, forecasts=self.config.quota_forecast)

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
