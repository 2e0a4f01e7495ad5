"""Claude's rows: the account's, and one for each model that has a weekly window of its own."""

from __future__ import annotations

import shutil

from tower.clients.claude import auth, home, usage_lookup
from tower.clients.lookups import LookupResult
from tower.core import merge, quota
from tower.core.errors import TowerError
from tower.core.quota import Account
from tower.monitor.usage import rows
from tower.monitor.usage.rows import Row, Sources
from tower.store import faults, state


def look(folder_account: Account, sources: Sources) -> list[Row]:
    account = home.account_named(folder_account.name)
    known = _lookup(account, sources)
    readings = merge.newest(usage_lookup.readings(known), preferred=sources.state.readings(account))
    gauges = sources.gauges(quota.for_model(readings, None))
    plan = sources.plan(account, ask=lambda: _plan(account))
    problem = state.problem()
    main = Row(
        account,
        home.TITLE,
        gauges,
        plan,
        refusals=quota.standing(sources.refusals(account), readings),
        advice=_advice(gauges) if rows.wants_reading(gauges) and not problem else None,
        failure=_failure(problem, known),
        pending=known.pending,
    )
    pools = [
        Row(account, home.TITLE, [sources.gauge(quota.SEVEN_DAY, reading)], plan, quota.pool_of(window))
        for window, reading in sorted(quota.current(readings, sources.now).items())
        if quota.is_model_window(window)
    ]
    return [main, *pools]


def _lookup(account: Account, sources: Sources) -> LookupResult:
    """A script that wants only the percentage, and so no plans, is not kept waiting for the client."""
    if not usage_lookup.may_ask(account, sources.config):
        return LookupResult({})
    question = usage_lookup.question(account)
    return sources.lookups.get(question) if sources.wants_plans else sources.lookups.last(question)


def _failure(state_problem: str | None, known: LookupResult) -> str | None:
    if state_problem:
        return f"{state_problem[0].upper()}{state_problem[1:]}. Set TOWER_STATE_DIR to a folder of your own."
    return known.failure and f"The models' own weekly windows are UNKNOWN: {known.failure}."


def _plan(account: Account) -> str | None:
    login = auth.status_of(account)
    if not login.logged_in:
        raise TowerError("Claude Code is logged out")
    if not login.subscription:
        raise TowerError("Claude Code is billed by use here, so it has no quota windows")
    return login.plan


def _advice(gauges: list[rows.Gauge]) -> str:
    if faults.last_run("statusline") or any(gauge.unknown != rows.NO_READING for gauge in gauges):
        return "The next reply in Claude Code brings a reading."
    if shutil.which(home.NAME):
        return "Run `tower install` if you have not, then send a message in Claude Code."
    return f"Install Claude Code ({home.HOW_TO_GET}), run `tower install`, then send it a message."
