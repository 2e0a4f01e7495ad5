"""Claude Code's `rate_limit_info`, which both its stream and its transcripts carry.

The client has its own names for limits, such as `five_hour` and `seven_day_opus`. This module turns them into
Tower's windows and models.
"""

from __future__ import annotations

from tower.clients.claude import models
from tower.core import quota, text, times
from tower.core.json_fields import Json, as_object, get_number, get_object, get_str
from tower.core.quota import Figure

_FABLE_WEEKLY_LIMIT = "seven_day_overage_included"  # Despite its name, this is Fable's own weekly limit.
_LONGEST_POOL_NAME = 40


def model_of(limit: str) -> str | None:
    """Return the model that has this limit to itself, or None for a limit of the whole account."""
    if limit == _FABLE_WEEKLY_LIMIT:
        return "fable"
    return models.family(limit)


def is_of_credits(info: Json) -> bool:
    """Return whether the limit that was hit is one of paid credits, and not a window of the plan."""
    return info.get("rateLimitType") == "overage"


def reset_of(info: Json) -> float | None:
    """Return when the limit that was hit resets, or None if the server does not say."""
    resets_at = times.parse(info.get("resetsAt"))
    if resets_at is None and is_of_credits(info):
        return times.parse(info.get("overageResetsAt"))
    return resets_at


def window_of(limit: str) -> str | None:
    """Return Tower's window for one of the client's limits, or None for a limit that Tower does not know."""
    if limit in quota.WINDOWS:
        return limit
    model = model_of(limit)
    return quota.model_window(model) if model else None


def window_of_scope(scope: str) -> str | None:
    """Return the window of a model that the server names in its own words, such as `Fable`."""
    pool = models.family(scope) or text.one_line(scope, _LONGEST_POOL_NAME)
    return quota.model_window(pool) if pool else None


def figures(info: Json) -> dict[str, Figure]:
    """Return the figure of every window in a `rate_limit_info`.

    The client marks `usageScopes` and `unifiedWindows` as internal, so they may vanish. The top level would
    then still give one window.
    """
    return _figures_of_scopes(get_object(info, "usageScopes")) | _figures_of_limits(info)


def _figures_of_scopes(scopes: Json) -> dict[str, Figure]:
    claimed = get_object(scopes, "claimed")
    entries = {**get_object(scopes, "others"), get_str(claimed, "usage_scope"): claimed}
    found = {}
    for scope, entry in entries.items():
        # The full set of scopes is not known, so only a scope that names a model is used.
        model = models.family(scope)
        figure = _figure(as_object(entry))
        if model and figure:
            found[quota.model_window(model)] = figure
    return found


def _figures_of_limits(info: Json) -> dict[str, Figure]:
    entries = {get_str(info, "rateLimitType"): info, **get_object(info, "unifiedWindows")}
    found = {}
    for limit, entry in entries.items():
        window = window_of(limit)
        figure = _figure(as_object(entry))
        if window and figure:
            found[window] = figure
    return found


def _figure(entry: Json) -> Figure | None:
    fraction_used = get_number(entry, "utilization")
    if fraction_used is None:
        return None
    return quota.figure(100 * fraction_used, entry.get("resetsAt") or entry.get("resets_at"))
