"""Refusals by account and login. They are kept in the data folder, since some walls show in no percentage."""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from tower.core import times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    Json,
    as_object,
    as_str,
    get_list,
    get_str,
    parse_object,
)
from tower.core.quota import Account, Refusal
from tower.core.session_state import SessionState
from tower.store import files, locks, paths

VERSION = 1
_PATIENCE = 10
_FRESH_FOR = 10 * times.MINUTE


class _Entry(NamedTuple):
    account: Account
    refusal: Refusal
    names_login: bool = True  # An earlier Tower's entries do not, and are taken to be the present login's.

    def belongs_to(self, account: Account) -> bool:
        if account.login and self.account.login == account.login:
            return self.account.provider == account.provider
        return self.account.key == account.key and (self.account == account or not self.names_login)


def of(account: Account, now: float) -> list[Refusal]:
    """Return the login's refusals whose reset is after `now`."""
    return [entry.refusal for entry in _read(now) if entry.belongs_to(account)]


def accounts(now: float) -> list[Account]:
    """Return the accounts that have a refusal whose reset is after `now`."""
    return [entry.account for entry in _read(now)]


def add(account: Account, refusal: Refusal, now: float) -> None:
    """Record a refusal in place of an earlier one at the same limit, whose ended agents stay held."""

    def replaced(stored: list[Refusal]) -> list[Refusal]:
        others = [old for old in stored if old.limit != refusal.limit]
        still_held = [
            model for old in stored if old not in others and old.resets_at > now for model in old.ended
        ]
        return [*others, refusal._replace(ended=tuple(dict.fromkeys([*still_held, *refusal.ended])))]

    revise(account, replaced, now)


def add_once(account: Account, refusal: Refusal | None, marks: SessionState, now: float) -> None:
    """Record a refusal that a session's transcript ends with.

    It stays at the end until the next reply. So one that was recorded already, or is old, is left out: it may
    have been cleared since, or be another login's.
    """
    if refusal and refusal.seen_at > max(marks.refused_at, now - _FRESH_FOR):
        add(account, refusal, now)
        marks.refused_at = refusal.seen_at


def revise(account: Account, change: Callable[[list[Refusal]], list[Refusal]], now: float) -> None:
    """Replace a login's refusals by `change` of them. Those that ended a day ago are dropped."""
    paths.private(paths.data_dir())
    with locks.holding(_path() + ".lock", _PATIENCE):
        entries = _read(now - times.DAY)
        before = [entry.refusal for entry in entries if entry.belongs_to(account)]
        after = change(before)
        if after != before:
            others = [entry for entry in entries if not entry.belongs_to(account)]
            _write([*others, *(_Entry(account, refusal) for refusal in after)])


def _path() -> str:
    return os.path.join(paths.data_dir(), "refusals.json")


def _read(now: float) -> list[_Entry]:
    document = parse_object(files.read_bytes(_path()) or b"{}")
    entries = (_from_json(as_object(fields)) for fields in get_list(document, "refusals"))
    return [entry for entry in entries if entry and entry.refusal.resets_at > now]


def _write(entries: list[_Entry]) -> None:
    document = {"version": VERSION, "refusals": [_to_json(entry) for entry in entries]}
    files.replace(_path(), json.dumps(document, indent=2).encode() + b"\n")


def _from_json(fields: Json) -> _Entry | None:
    resets_at = times.moment(fields.get("resets_at"))
    seen_at = times.moment(fields.get("seen_at"))
    if not (resets_at and seen_at):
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
    return _Entry(account, refusal, names_login=fields.get("login") is not None)


def _to_json(entry: _Entry) -> Json:
    account, refusal = entry.account, entry.refusal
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
