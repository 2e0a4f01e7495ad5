"""The client's `rate_limit_info`, which both its stream and its transcripts carry."""

from __future__ import annotations

from tower.clients.claude import models
from tower.core import quota, text
from tower.core.json_fields import (
    Json,
    as_object,
    get_number,
    get_object,
    get_str,
)
from tower.core.quota import Figure

_FABLE_WEEK = "seven_day_overage_included"  # Despite its name.


def model_of(limit: str) -> str | None:
    """Return the model whose own limit this is, or None if it is the whole account's."""
    return "fable" if limit == _FABLE_WEEK else models.family(limit)


def window_of(limit: str) -> str | None:
    """Return Tower's name for one of the client's windows, or None for one that Tower does not know."""
    if limit in quota.WINDOWS:
        return limit
    model = model_of(limit)
    return quota.model_window(model) if model else None


def window_of_scope(name: str) -> str | None:
    """Return the window of a model that the server names in its own words, such as `Fable`."""
    pool = models.family(name) or text.one_line(name, 40)
    return quota.model_window(pool) if pool else None


def figures(info: Json) -> dict[str, Figure]:
    """Return every window's figure.

    `usageScopes` and `unifiedWindows` are marked internal. Without them, the top level still tells of one
    window.
    """
    scopes = get_object(info, "usageScopes")
    claimed = get_object(scopes, "claimed")
    by_scope = {
        **get_object(scopes, "others"),
        get_str(claimed, "usage_scope"): claimed,
    }
    by_limit = {
        get_str(info, "rateLimitType"): info,
        **get_object(info, "unifiedWindows"),
    }
    # What a scope may be called is not known, so only one that names a model is taken.
    entries = [(window_of_scope(name), fields) for name, fields in by_scope.items() if models.family(name)]
    entries += [(window_of(name), fields) for name, fields in by_limit.items()]
    return {window: figure for window, fields in entries if window and (figure := _figure(as_object(fields)))}


def _figure(fields: Json) -> Figure | None:
    share = get_number(fields, "utilization")
    if share is None:
        return None
    return quota.figure(100 * share, fields.get("resetsAt") or fields.get("resets_at"))
