"""Refusals by account. They are kept in the data folder, since some walls show in no percentage."""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from tower.core import loose, times
from tower.core.quota import Account, Refusal
from tower.store import files, paths

VERSION = 1


def _path() -> str:
    return os.path.join(paths.data_dir(), "refusals.json")


def known(now: float) -> dict[Account, list[Refusal]]:
    """The refusals whose reset is after `now`."""
    found: dict[Account, list[Refusal]] = {}
    for entry in map(loose.obj, loose.items(loose.parse(files.read_bytes(_path()) or b"{}").get("refusals"))):
        resets_at, seen_at = times.moment(entry.get("resets_at")), times.moment(entry.get("seen_at"))
        if resets_at and seen_at and resets_at > now:
            account = Account(loose.text(entry.get("provider")), loose.text(entry.get("account")))
            limit, model = loose.text(entry.get("limit")), loose.text(entry.get("model")) or None
            refusal = Refusal(limit, resets_at, seen_at, model, entry.get("by_default") is True)
            found.setdefault(account, []).append(refusal)
    return found


def revise(account: Account, change: Callable[[list[Refusal]], list[Refusal]], now: float) -> None:
    """Replace an account's refusals by `change` of them. Those that ended a day ago are dropped."""
    from filelock import FileLock  # Slow to import, and readers do without it.

    paths.private(paths.data_dir())
    with FileLock(_path() + ".lock"):
        everyone = known(now - times.DAY)
        old = everyone.get(account, [])
        everyone[account] = change(old)
        if everyone[account] != old:
            entries = [_entry(owner, refusal) for owner, refusals in everyone.items() for refusal in refusals]
            files.replace(
                _path(), json.dumps({"version": VERSION, "refusals": entries}, indent=2).encode() + b"\n"
            )


def _entry(account: Account, refusal: Refusal) -> loose.Json:
    return {
        "provider": account.provider,
        "account": account.name,
        "limit": refusal.limit,
        "model": refusal.model,
        "by_default": refusal.by_default,
        "resets_at": times.iso(refusal.resets_at),
        "seen_at": times.iso(refusal.seen_at),
    }
