"""agy's rows: one for each pool that its own usage command reports."""

from __future__ import annotations

import shutil
import time

from tower.clients.agy import lookup
from tower.clients.lookups import DoNotRetry, LookupResult, Question
from tower.core import merge, times
from tower.core.errors import TowerError
from tower.core.json_fields import Json
from tower.core.quota import Account, Reading
from tower.monitor.formatting import as_sentence
from tower.monitor.usage import rows
from tower.monitor.usage.rows import Provider, UsageRow, UsageSources
from tower.store import cache, config, quota_history, state_format

_ONLY_ACCOUNT = Account(lookup.NAME, "default")
_LOOKUP_SETTING = config.Config.agy_lookup.key
_CACHED_FOR = 15 * times.MINUTE


def read_rows(account: Account, sources: UsageSources) -> list[UsageRow]:
    """Return a row for each pool in agy's last answer, or one UNKNOWN row if there is no answer."""
    question = Question(cache.path(account, "usage"), _ask_agy, _CACHED_FOR)
    if not shutil.which(lookup.NAME):
        result = LookupResult({})
        advice = f"The client is not installed ({lookup.HOW_TO_GET})."
    elif why_off := _why_lookup_is_off(sources.config):
        # The last failure may be the reason that Tower turned the lookup off.
        result = LookupResult({}, failure=sources.lookups.last(question).failure)
        advice = why_off
    else:
        result = sources.lookups.get(question)
        advice = None

    plan = sources.plan(account, entered=sources.config.agy_plan)
    if result.answer and not plan.name:
        advice = "The client does not report its plan. To enter yours, run `tower config set agy.plan Pro`."
    return [
        UsageRow(
            account,
            lookup.TITLE,
            sources.gauges(readings),
            plan,
            pool=pool,
            advice=advice,
            failure=as_sentence(result.failure) if result.failure else None,
            figures_pending=result.pending,
        )
        for pool, readings in _readings_by_pool(result.answer).items()
    ]


def _readings_by_pool(answer: Json) -> dict[str | None, dict[str, Reading]]:
    if not answer:
        return {None: {}}
    return {pool or None: state_format.readings_from_json(stored) for pool, stored in answer.items()}


def _why_lookup_is_off(settings: config.Config) -> str | None:
    if not settings.agy_lookup:
        return f"The lookup is off. To turn it on, run `tower config set {_LOOKUP_SETTING} true`."
    if settings.problems and settings.sources[_LOOKUP_SETTING] == "default":
        return (
            "Tower's config has an error, and may be meant to turn the lookup off. Fix it to see the usage."
        )
    return None


def _ask_agy(last_answer: Json) -> Json:
    """Run agy's usage command, add what changed to the charts, and return the readings of each pool."""
    try:
        figures_by_pool = lookup.usage()
    except lookup.SpentQuota as error:
        _turn_lookup_off(error)
        raise

    now = time.time()
    answer = {}
    steps = []
    for pool, figures in figures_by_pool.items():
        before = state_format.readings_from_json(last_answer.get(pool))
        merged = merge.accept(before, figures, now)
        after = {window: reading for window, reading in merged.items() if window in figures}
        answer[pool] = state_format.readings_to_json(after)
        steps += rows.history_steps(_ONLY_ACCOUNT, pool, before, after)
    quota_history.add(steps)
    return answer


def _turn_lookup_off(reason: lookup.SpentQuota) -> None:
    """Turn the lookup off in the user's config or, if that cannot be written, through the cache."""
    try:
        config.write(config.user_file(), _LOOKUP_SETTING, False)
    except (OSError, TowerError) as error:
        cache_file = cache.path(_ONLY_ACCOUNT, "usage")
        raise DoNotRetry(f"{reason}; agy is not asked again until you delete {cache_file}") from error


PROVIDER = Provider(lookup.NAME, lookup.TITLE, current_account=lambda: _ONLY_ACCOUNT, read_rows=read_rows)
