"""Asking Claude Code for the account's usage, which includes the models' own weekly windows.

Tower starts the client outside every project, and sends it the control request `get_usage`. The client may
answer from a cache of its own, up to an hour old, and does not say so. The figures are therefore dated by the
client's record of its last fetch.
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
from tower.core.json_fields import Json, as_object, get_number, get_object, get_objects, get_str, parse_object
from tower.core.quota import Account, Figure, Reading
from tower.store import cache, files, locks, paths, state, state_format
from tower.store.config import Config

_MAX_AGE = 5 * times.MINUTE
_REQUEST = {"subtype": "get_usage", "skip_behaviors": True}


def may_ask(account: Account, config: Config) -> bool:
    """Return whether the user allows the lookup, and the client is able to answer it."""
    if not config.claude_lookup:
        return False
    if config.problems and config.sources["claude.lookup"] == "default":
        return False  # The part of the config that cannot be read may be meant to turn the lookup off.
    if not shutil.which(home.NAME):
        return False
    return home.has_stored_login(account)  # A client that has only a token cannot answer.


def question(account: Account) -> Question:
    """Return the lookup as a question for `Lookups`."""
    return Question(cache.path(account, "usage"), lambda _last_answer: _ask_and_store(account), _MAX_AGE)


def readings(result: LookupResult) -> dict[str, Reading]:
    """Return the readings in the result of `question`, by window."""
    return state_format.readings_from_json(result.answer)


def figures(rate_limits: Json) -> dict[str, Figure]:
    """Return the figures in the client's answer. One that makes no sense is left out, and stays UNKNOWN."""
    found = {}
    for window, entry in _entries_by_window(rate_limits):
        figure = quota.figure(entry.get("utilization"), entry.get("resets_at"))
        if window and figure:
            found[window] = figure
    return found


def _entries_by_window(rate_limits: Json) -> Iterator[tuple[str | None, Json]]:
    """Yield each entry of the answer after its window, which is None if Tower does not know it."""
    for limit, entry in rate_limits.items():
        yield limits.window_of(limit), as_object(entry)
    for entry in get_objects(rate_limits, "model_scoped"):
        yield limits.window_of_scope(get_str(entry, "display_name")), entry


def _ask_and_store(account: Account) -> Json:
    """Ask the client, and return its readings as JSON. Put them in the state file too, for the hooks."""
    asked_at = time.time()
    answer = control.ask(_REQUEST, os.sep, auth.environment_of(account))
    if home.account_named(account.name) != account:
        raise TowerError("the login changed while Claude Code was being asked")

    new_figures = figures(get_object(answer, "rate_limits"))
    seen_at = min(asked_at, _last_fetched_at(account) or asked_at)
    with suppress(locks.Busy, paths.UnusableFolder), state.editing(asked_at) as current_state:
        current_state.accept(account, new_figures, seen_at)
    return state_format.readings_to_json(merge.accept({}, new_figures, seen_at))


def _last_fetched_at(account: Account) -> float | None:
    """Return when the client last fetched the usage from its server, by its own record."""
    profile = parse_object(files.read_bytes(home.profile_path(account.name)) or b"")
    milliseconds = get_number(profile, "cachedUsageUtilization", "fetchedAtMs")
    return times.parse(milliseconds / 1000) if milliseconds else None
