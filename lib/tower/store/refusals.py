"""`refusals.json`: the requests that a vendor rejected at a usage limit, by account and login.

Some limits show in no percentage, so a refusal may be all that is known of one. The file is in the data
folder, where it outlasts a reboot.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from tower.core import times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import Json, as_str, get_list, get_objects, get_str, parse_object
from tower.core.quota import Account, Refusal
from tower.core.session_state import SessionState
from tower.store import files, locks, paths

VERSION = 1
_LOCK_PATIENCE_SECONDS = 10
_FRESH_FOR = 10 * times.MINUTE
_KEPT_AFTER_RESET = times.DAY


class _StoredRefusal(NamedTuple):
    account: Account
    refusal: Refusal
    names_login: bool = True  # An earlier Tower's entries do not, and are taken to be the present login's.

    def belongs_to(self, account: Account) -> bool:
        """Return whether this is the login's refusal. A known login is recognised in any config folder."""
        if account.login and self.account.login == account.login:
            return self.account.provider == account.provider
        if self.names_login:
            return self.account == account
        return self.account.key == account.key


def for_account(account: Account, now: float) -> list[Refusal]:
    """Return the login's refusals whose reset is after `now`."""
    return [entry.refusal for entry in _read(resetting_after=now) if entry.belongs_to(account)]


def accounts(now: float) -> list[Account]:
    """Return the accounts that have a refusal whose reset is after `now`."""
    return [entry.account for entry in _read(resetting_after=now)]


def add(account: Account, refusal: Refusal, now: float) -> None:
    """Record a refusal, in place of an earlier one at the same limit."""
    revise(account, lambda stored: _with_refusal(stored, refusal, now), now)


def _with_refusal(stored: list[Refusal], new: Refusal, now: float) -> list[Refusal]:
    """Return the refusals with `new` added. It goes on holding the models that the one it replaces held."""
    at_other_limits = []
    held_models: list[str | None] = []
    for old in stored:
        if old.limit != new.limit:
            at_other_limits.append(old)
        elif old.resets_at > now:
            held_models += old.ended
    held_models += new.ended
    without_repeats = tuple(dict.fromkeys(held_models))
    return [*at_other_limits, new._replace(ended=without_repeats)]


def add_once(account: Account, refusal: Refusal | None, session_state: SessionState, now: float) -> None:
    """Record the refusal that a session's transcript ends with, unless it is recorded already or is old.

    A refusal stays at the end of the transcript until the next reply. By then it may have been cleared, or
    the user may have changed login.
    """
    if refusal is None:
        return
    is_new = refusal.seen_at > session_state.refused_at
    is_fresh = refusal.seen_at > now - _FRESH_FOR
    if is_new and is_fresh:
        add(account, refusal, now)
        session_state.refused_at = refusal.seen_at


def revise(account: Account, change: Callable[[list[Refusal]], list[Refusal]], now: float) -> None:
    """Replace a login's refusals with what `change` makes of them, under the file's lock.

    A write also drops every refusal whose reset was over a day ago.
    """
    paths.make_private_dir(paths.data_dir())
    with locks.holding(_path() + ".lock", _LOCK_PATIENCE_SECONDS):
        entries = _read(resetting_after=now - _KEPT_AFTER_RESET)
        before = [entry.refusal for entry in entries if entry.belongs_to(account)]
        after = change(before)
        if after == before:
            return
        of_other_logins = [entry for entry in entries if not entry.belongs_to(account)]
        of_this_login = [_StoredRefusal(account, refusal) for refusal in after]
        _write(of_other_logins + of_this_login)


def _path() -> str:
    return os.path.join(paths.data_dir(), "refusals.json")


def _read(resetting_after: float) -> list[_StoredRefusal]:
    document = parse_object(files.read_bytes(_path()) or b"{}")
    entries = [_from_json(fields) for fields in get_objects(document, "refusals")]
    return [entry for entry in entries if entry is not None and entry.refusal.resets_at > resetting_after]


def _write(entries: list[_StoredRefusal]) -> None:
    document = {"version": VERSION, "refusals": [_to_json(entry) for entry in entries]}
    files.replace(_path(), json.dumps(document, indent=2).encode() + b"\n")


def _from_json(fields: Json) -> _StoredRefusal | None:
    resets_at = times.parse(fields.get("resets_at"))
    seen_at = times.parse(fields.get("seen_at"))
    if resets_at is None or seen_at is None:
        return None
    account = Account(
        provider=get_str(fields, "provider"),
        name=get_str(fields, "account"),
        login=get_str(fields, "login"),
    )
    refusal = Refusal(
        limit=get_str(fields, "limit"),
        resets_at=resets_at,
        seen_at=seen_at,
        model=get_str(fields, "model") or None,
        by_default=fields.get("by_default") is True,
        ended=tuple(as_str(model) or None for model in get_list(fields, "ended")),
    )
    return _StoredRefusal(account, refusal, names_login=fields.get("login") is not None)


def _to_json(entry: _StoredRefusal) -> Json:
    account = entry.account
    refusal = entry.refusal
    return {
        "provider": account.provider,
        "account": account.name,
        "login": account.login if entry.names_login else None,
        "limit": refusal.limit,
        "model": refusal.model,
        "by_default": refusal.by_default,
        "ended": refusal.ended,
        "resets_at": times.iso(refusal.resets_at),
        "seen_at": times.iso(refusal.seen_at),
    }
