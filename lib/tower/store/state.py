"""The state file: each account's readings. It is replaced whole, so readers need no lock.

The state folder does not outlast a reboot, so every write also goes to a copy in the data folder, which
stands in while the state file is missing.

A reading belongs to a login. Each entry under `accounts` is for one config folder and names its login. When
another login takes the folder over, the entry moves to `other_logins`, where it is found if its owner
returns.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from tower.core import merge, quota, times
from tower.core.json_fields import (
    Json,
    as_object,
    get_object,
    get_str,
    parse_object,
)
from tower.core.quota import Account, Figure, Reading
from tower.store import files, locks, paths, quota_history, state_format

VERSION = 1
_LARGEST = 2**20
_SESSION_LIFE = 7 * times.DAY


class State:
    """Entries stay JSON until they are asked for, since a hook needs only one."""

    def __init__(self, document: Json) -> None:
        self._accounts = get_object(document, "accounts")
        self._other_logins = get_object(document, "other_logins")
        self.sessions = get_object(document, "sessions")  # Only an earlier Tower writes these.
        self.changed = False
        self.steps: list[quota_history.Step] = []

    def accounts(self) -> list[Account]:
        """Return the accounts that have an entry, each with the login that wrote it."""
        found = []
        for key, entry in self._accounts.items():
            provider, colon, name = key.partition(":")
            if colon:
                found.append(Account(provider, name, get_str(entry, "login")))
        return found

    def readings(self, account: Account) -> dict[str, Reading]:
        """Return the login's newest reading of each window, even if past its reset: see `quota.current`."""
        readings: dict[str, Reading] = {}
        for entry in self._entries_of(account):
            readings = merge.newest(state_format.readings(entry), preferred=readings)
        return readings

    def accept(self, account: Account, figures: dict[str, Figure], asked_at: float) -> None:
        """Merge in the figures of a request that began at `asked_at`."""
        before = self.readings(account)
        after = merge.accept(before, figures, asked_at)
        if after == before:
            return
        self._own_entry(account).update(state_format.readings_json(after))
        for window, reading in after.items():
            if window not in before or int(before[window].percent) != int(reading.percent):
                period, pool = quota.without_pool(window), quota.pool_of(window)
                self.steps.append(
                    quota_history.Step(int(reading.seen_at), account, period, reading.percent, pool)
                )
        self.changed = True

    def default_model(self, account: Account) -> str | None:
        """Return the model that the client last chose by itself under this login."""
        models = (get_str(entry, "default_model") for entry in self._entries_of(account))
        return next(filter(None, models), None)

    def set_default_model(self, account: Account, model: str) -> None:
        if self.default_model(account) != model:
            self._own_entry(account)["default_model"] = model
            self.changed = True

    def forget(self, account: Account) -> None:
        """Drop all that is known of this login, in whichever folder it was learnt."""
        for entry in self._entries_of(account):
            entry.clear()
            self.changed = True

    def document(self, now: float) -> Json:
        """Return what is to be stored, without what has expired."""
        accounts = {key: entry for key, entry in self._accounts.items() if entry}
        other_logins = {
            key: entry
            for key, entry in self._other_logins.items()
            if quota.current(state_format.readings(entry), now)
        }
        sessions = {
            key: entry
            for key, entry in self.sessions.items()
            if (times.moment(as_object(entry).get("seen_at")) or 0) > now - _SESSION_LIFE
        }
        return {"version": VERSION, "accounts": accounts, "other_logins": other_logins, "sessions": sessions}

    def _entries_of(self, account: Account) -> list[Json]:
        """Return the login's entries, this folder's first."""
        own = get_object(self._accounts, account.key)
        entries = [own] if own and _belongs_to(own, account) else []
        for key, stored in (*self._accounts.items(), *self._other_logins.items()):
            entry = as_object(stored)
            same_login = account.login and entry.get("login") == account.login
            if same_login and key.startswith(f"{account.provider}:") and entry is not own:
                entries.append(entry)
        return entries

    def _own_entry(self, account: Account) -> Json:
        """Return the folder's entry to write to, having moved another login's aside."""
        entry = get_object(self._accounts, account.key)
        if not _belongs_to(entry, account):
            if entry["login"]:
                self._other_logins[f"{account.provider}:{entry['login']}"] = entry
            entry = {}
        entry["login"] = account.login
        self._accounts[account.key] = entry
        return entry


def _belongs_to(entry: Json, account: Account) -> bool:
    """An entry that names no login is an earlier Tower's, and is taken to be the present login's."""
    return bool(entry.get("login", account.login) == account.login)


def path() -> str:
    return os.path.join(paths.state_dir(), "state.json")


def _copy_path() -> str:
    return os.path.join(paths.data_dir(), "readings.json")


def problem() -> str | None:
    """Return why the state file cannot be used, if it cannot."""
    if folder_problem := paths.state_dir_problem():
        return f"the state folder {folder_problem}"
    if os.path.exists(path()) and not (os.path.isfile(path()) and os.access(path(), os.R_OK)):
        return f"{path()} is not a file that can be read"
    return None


def load() -> State:
    """Return the state file's contents or, if it is missing or unusable, those of its lasting copy."""
    document = {} if problem() else _parse(path())
    if not document and os.path.isfile(_copy_path()):
        document = _parse(_copy_path())
    return State(document)


def _parse(file: str) -> Json:
    return parse_object(files.read_bytes(file, _LARGEST) or b"{}")


@contextmanager
def editing(now: float) -> Iterator[State]:
    """The state under its lock, written back if it changed. Raises `locks.Busy` or `paths.UnusableFolder`."""
    with locks.holding(os.path.join(paths.usable_state_dir(), "state.lock")):
        if obstacle := problem():
            raise paths.UnusableFolder(obstacle, hint="move it away")
        state = load()
        yield state
        if state.changed:
            _save(state, now)


def _save(state: State, now: float) -> None:
    text = json.dumps(state.document(now), indent=2, ensure_ascii=False) + "\n"
    raw = text.encode("utf-8", "backslashreplace")
    files.replace(path(), raw, durable=False, aside=path() + ".tmp")
    paths.private(paths.data_dir())
    files.replace(_copy_path(), raw, durable=False, aside=_copy_path() + ".tmp")
    quota_history.add(state.steps)
