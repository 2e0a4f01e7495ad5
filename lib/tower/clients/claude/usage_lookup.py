"""Asking Claude Code for the account's usage, which includes the models' own weekly windows.

The client is started outside every project for its `get_usage` request. It may answer from a cache of its
own, up to an hour old, and does not say so. The figures are therefore dated by its record of its last fetch.
"""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress

from tower.clients.claude import auth, control, home, limits
from tower.clients.lookups import LookupResult, Question
from tower.core import merge, quota, times
from tower.core.errors import TowerError
from tower.core.json_fields import (
    Json,
    as_object,
    get_number,
    get_object,
    get_objects,
    get_str,
    parse_object,
)
from tower.core.quota import Account, Figure, Reading
from tower.store import cache, files, locks, paths, state, state_format
from tower.store.config import Config

SWITCH = "claude.lookup"
_LIFE = 5 * times.MINUTE
_REQUEST = {"subtype": "get_usage", "skip_behaviors": True}


def may_ask(account: Account, config: Config) -> bool:
    """A config with a fault may be meant to turn the lookup off. A client with only a token cannot answer."""
    in_doubt = config.problems and config.sources[SWITCH] == "default"
    return bool(
        config.claude_lookup and not in_doubt and shutil.which(home.NAME) and home.has_stored_login(account)
    )


def question(account: Account) -> Question:
    return Question(cache.path(account, "usage"), lambda _: _ask_and_store(account), _LIFE)


def readings(known: LookupResult) -> dict[str, Reading]:
    return state_format.readings(known.answer)


def figures(rate_limits: Json) -> dict[str, Figure]:
    """Return the figures in an answer. Whatever makes no sense is left out, and so stays UNKNOWN."""
    found = {}
    for window, entry in _entries(rate_limits):
        figure = quota.figure(entry.get("utilization"), entry.get("resets_at"))
        if window and figure:
            found[window] = figure
    return found


def _entries(rate_limits: Json) -> Iterator[tuple[str | None, Json]]:
    for limit, entry in rate_limits.items():
        yield limits.window_of(limit), as_object(entry)
    for entry in get_objects(rate_limits, "model_scoped"):
        yield limits.window_of_scope(get_str(entry, "display_name")), entry


def _ask_and_store(account: Account) -> Json:
    """Ask, and pass the figures on to the hooks through the state file."""
    began = time.time()
    answer = control.ask(_REQUEST, os.sep, auth.environment_of(account))
    found = figures(get_object(answer, "rate_limits"))
    if home.account_named(account.name) != account:
        raise TowerError("the login changed while Claude Code was being asked")
    fetched_at = min(began, _fetched_at(account) or began)
    with suppress(locks.Busy, paths.UnusableFolder), state.editing(began) as current:
        current.accept(account, found, fetched_at)
    return state_format.readings_json(merge.accept({}, found, fetched_at))


def _fetched_at(account: Account) -> float | None:
    """Return when the client last fetched the usage from its server, by its own record."""
    profile = parse_object(files.read_bytes(home.profile_path(account.name)) or b"")
    milliseconds = get_number(profile.get("cachedUsageUtilization"), "fetchedAtMs")
    return times.moment(milliseconds / 1000) if milliseconds else None
