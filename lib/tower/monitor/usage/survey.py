"""One look at every subscription. It is quick, and never waits for a client: see `lookups`."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tower.clients.agy import lookup as agy_client
from tower.clients.claude import home as claude_client
from tower.clients.codex import home as codex_client
from tower.clients.lookups import Lookups
from tower.core.errors import describe
from tower.core.json_fields import Json
from tower.core.quota import Account, Refusal
from tower.monitor.usage import rows
from tower.monitor.usage.providers import agy, claude, codex
from tower.monitor.usage.rows import Gauge, Row, Sources
from tower.store import state
from tower.store.config import Config


class Provider(NamedTuple):
    title: str
    current_account: Callable[[], Account]
    look: Callable[[Account, Sources], list[Row]]


PROVIDERS = {
    claude_client.NAME: Provider(claude_client.TITLE, claude_client.account, claude.look),
    codex_client.NAME: Provider(codex_client.TITLE, codex_client.account, codex.look),
    agy_client.NAME: Provider(agy_client.TITLE, lambda: agy.ACCOUNT, agy.look),
}


@dataclass(frozen=True)
class Survey:
    now: float
    rows: list[Row]
    footnotes: list[str]
    config: Config

    @property
    def busy(self) -> list[str]:
        """The providers whose answer is awaited."""
        return list(dict.fromkeys(row.title for row in self.rows if row.busy))

    def level(self, percent: float) -> str:
        """By the same thresholds as the notices."""
        if percent >= self.config.quota_handoff_at:
            return "critical"
        if percent >= self.config.quota_caution_at:
            return "high"
        return "raised" if percent >= self.config.quota_inform_at else "low"


def take(lookups: Lookups, only: str | None = None, *, plans: bool = True) -> Survey:
    now, config = time.time(), Config()
    sources = Sources(now, config, state.load(), lookups, plans)
    providers = [PROVIDERS[only]] if only else list(PROVIDERS.values())
    found = [
        row
        for provider in providers
        for account in sources.accounts(provider.current_account())
        for row in _look(provider, account, sources)
    ]
    return Survey(now, found, list(config.problems), config)


def finished(lookups: Lookups, only: str | None = None, *, plans: bool = True) -> Survey:
    """With every lookup answered."""
    survey = take(lookups, only, plans=plans)
    if not survey.busy:
        return survey
    lookups.wait()
    return take(lookups, only, plans=plans)


def _look(provider: Provider, account: Account, sources: Sources) -> list[Row]:
    try:
        return provider.look(account, sources)
    except Exception as error:  # noqa: BLE001  A provider fails alone, and its row says how.
        return [Row(account, provider.title, rows.gauges({}, sources.now), failure=describe(error))]


def fullest(survey: Survey, provider: str) -> float | None:
    """The highest use in the current account's main pool or, where it has none, in any of its pools."""
    own = [row for row in survey.rows if row.account.key == PROVIDERS[provider].current_account().key]
    counted = [row for row in own if row.pool is None] or own
    if any(refusal.model is None for row in counted for refusal in row.refusals):
        return 100
    return max((it.reading.percent for row in counted for it in row.gauges if it.reading), default=None)


VERSION = 1


def document(survey: Survey) -> Json:
    by_account: dict[str, list[Row]] = {}
    for row in survey.rows:
        by_account.setdefault(row.account.key, []).append(row)
    accounts = [_account(pools, survey) for pools in by_account.values()]
    return {"version": VERSION, "now": int(survey.now), "accounts": accounts, "notes": survey.footnotes}


def _account(pools: list[Row], survey: Survey) -> Json:
    first = pools[0]
    return {
        "provider": first.account.provider,
        "account": first.account.name,
        "title": first.title,
        "plan": first.plan.name,
        "plan_source": first.plan.name and ("manual" if first.plan.manual else "auto"),
        "windows": [_window(gauge, row.pool, survey) for row in pools for gauge in row.gauges],
        "refusals": [_refusal(it, row.pool, survey.now) for row in pools for it in row.refusals],
        "notes": list(dict.fromkeys(note for row in pools for note in row.notes)),
        "pending": any(row.busy for row in pools),
    }


def _window(gauge: Gauge, pool: str | None, survey: Survey) -> Json:
    reading = gauge.reading
    return {
        "name": gauge.window,
        "pool": pool,
        "used_percent": reading and float(reading.percent),
        "resets_at": reading and reading.resets_at and int(reading.resets_at),
        "age_seconds": gauge.age,
        "stale": gauge.staleness is not None,
        "full_by": gauge.full_by and int(gauge.full_by),
        "level": reading and survey.level(reading.percent),
        "label": gauge.label,
        "note": gauge.unknown or gauge.staleness or gauge.forecast,
    }


def _refusal(refusal: Refusal, pool: str | None, now: float) -> Json:
    return {
        "limit": refusal.limit,
        "pool": pool,
        "model": refusal.model,
        "resets_at": None if refusal.resets_at == rows.NO_RESET else int(refusal.resets_at),
        "note": rows.refusal_text(refusal, now),
    }
