"""A survey as JSON, for `tower usage --json` and the page. Unknown is null."""

from __future__ import annotations

from tower.core.json_fields import Json
from tower.core.quota import Refusal
from tower.monitor.usage import rows
from tower.monitor.usage.rows import Gauge, Row
from tower.monitor.usage.survey import Survey

VERSION = 1


def of(survey: Survey) -> Json:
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
