"""agy's rows, one for each of its pools, from its own usage lookup."""

from __future__ import annotations

import shutil
import time

from tower.clients.agy import lookup
from tower.clients.lookups import DoNotRetry, LookupResult, Question
from tower.core import merge, times
from tower.core.errors import TowerError
from tower.core.json_fields import Json
from tower.core.quota import Account
from tower.monitor.usage import rows
from tower.monitor.usage.rows import Row, Sources
from tower.store import cache, config, quota_history, state_format

ACCOUNT = Account(lookup.NAME, "default")
_SWITCH = "agy.lookup"
_LIFE = 15 * times.MINUTE


def look(account: Account, sources: Sources) -> list[Row]:
    question = Question(cache.path(account, "usage"), _ask, _LIFE)
    if advice := _why_not_ask(sources.config):
        last_failure = sources.lookups.last(question).failure if shutil.which(lookup.NAME) else None
        known = LookupResult({}, failure=last_failure)
    else:
        known = sources.lookups.get(question)
    plan = sources.plan(account)
    failure = known.failure and f"{known.failure[0].upper()}{known.failure[1:]}."
    if known.answer and not plan.name:
        advice = "It reports no plan; enter yours with `tower config set agy.plan Pro`."
    return [
        Row(
            account,
            lookup.TITLE,
            sources.gauges(state_format.readings(readings)),
            plan,
            pool or None,
            advice=advice,
            failure=failure,
            pending=known.pending,
        )
        for pool, readings in (known.answer or {"": {}}).items()
    ]


def _why_not_ask(settings: config.Config) -> str | None:
    if not shutil.which(lookup.NAME):
        return f"Not installed ({lookup.HOW_TO_GET})."
    if not settings.agy_lookup:
        return f"The lookup is off; `tower config set {_SWITCH} true` turns it on."
    if settings.problems and settings.sources[_SWITCH] == "default":
        return "Not asked until Tower's config is mended, since it may be meant to turn the lookup off."
    return None


def _ask(before: Json) -> Json:
    try:
        pools = lookup.usage()
    except lookup.SpentQuota as spent:
        _switch_off(spent)
        raise
    now, answer, steps = time.time(), {}, []
    for pool, figures in pools.items():
        old = state_format.readings(before.get(pool))
        new = {window: it for window, it in merge.accept(old, figures, now).items() if window in figures}
        answer[pool] = state_format.readings_json(new)
        steps += rows.steps(ACCOUNT, pool, old, new)
    quota_history.add(steps)
    return answer


def _switch_off(spent: lookup.SpentQuota) -> None:
    try:
        config.write(config.user_file(), _SWITCH, False)
    except (OSError, TowerError) as error:
        raise DoNotRetry(
            f"{spent}; it is not asked again until you delete {cache.path(ACCOUNT, 'usage')}"
        ) from error
