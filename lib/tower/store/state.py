"""`state.json`: each account's readings.

Readers call `load`, and need no lock because the file is replaced whole. Writers use `editing`. The state
folder does not outlast a reboot, so every write also goes to a copy in the data folder. That copy stands in
while the state file is missing.

A reading belongs to a login. Each entry under `accounts` is for one config folder, and names its login. When
another login takes the folder over, the entry moves to `other_logins`, where it is found if its owner
returns. So one login can have several entries, and its newest reading among them counts.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from tower.core import merge, quota, times
from tower.core.json_fields import Json, get_object, get_str, get_value, parse_object
from tower.core.quota import Account, Figure, Reading
from tower.store import files, locks, paths, quota_history, state_format

VERSION = 1
_LARGEST_FILE_BYTES = 2**20
_SESSION_LIFETIME = 7 * times.DAY


class State:
    """The contents of the state file. Entries stay JSON until they are asked for, since a hook needs one."""

    def __init__(self, document: Json) -> None:
        self._accounts = get_object(document, "accounts")
        self._other_logins = get_object(document, "other_logins")
        self.sessions = get_object(document, "sessions")  # Only an earlier Tower writes these.
        self.changed = False
        self.steps: list[quota_history.Step] = []  # These are added to the history when the state is saved.

    def accounts(self) -> list[Account]:
        """Return the accounts that have an entry, each with the login that wrote it."""
        accounts = []
        for key, entry in self._accounts.items():
            provider, colon, name = key.partition(":")
            if colon:
                accounts.append(Account(provider, name, login=get_str(entry, "login")))
        return accounts

    def readings(self, account: Account) -> dict[str, Reading]:
        """Return the login's newest reading of each window, even if past its reset: see `quota.current`."""
        readings: dict[str, Reading] = {}
        for entry in self._entries_of(account):
            readings = merge.newest(state_format.readings_from_json(entry), preferred=readings)
        return readings

    def accept(self, account: Account, figures: dict[str, Figure], asked_at: float) -> None:
        """Merge in the figures of a request that began at `asked_at`."""
        before = self.readings(account)
        after = merge.accept(before, figures, asked_at)
        if after == before:
            return
        self._entry_to_write(account).update(state_format.readings_to_json(after))
        self.steps += _history_steps(account, before, after)
        self.changed = True

    def default_model(self, account: Account) -> str | None:
        """Return the model that the client last chose by itself under this login."""
        for entry in self._entries_of(account):
            if model := get_str(entry, "default_model"):
                return model
        return None

    def set_default_model(self, account: Account, model: str) -> None:
        if self.default_model(account) != model:
            self._entry_to_write(account)["default_model"] = model
            self.changed = True

    def forget(self, account: Account) -> None:
        """Drop all that is known of this login, in whichever folder it was learnt."""
        for entry in self._entries_of(account):
            entry.clear()
            self.changed = True

    def to_json(self, now: float) -> Json:
        """Return the document to store, without the entries that are empty or have expired."""
        accounts = {key: entry for key, entry in self._accounts.items() if entry}
        other_logins = {
            key: entry for key, entry in self._other_logins.items() if _has_current_reading(entry, now)
        }
        sessions = {key: entry for key, entry in self.sessions.items() if _is_recent_session(entry, now)}
        return {"version": VERSION, "accounts": accounts, "other_logins": other_logins, "sessions": sessions}

    def _entries_of(self, account: Account) -> list[Json]:
        """Return the login's entries, this folder's first."""
        entries = []
        folder_entry = get_object(self._accounts, account.key)
        if folder_entry and _belongs_to(folder_entry, account):
            entries.append(folder_entry)
        if not account.login:  # An unknown login cannot be recognised in another folder.
            return entries
        for key, entry in (*self._accounts.items(), *self._other_logins.items()):
            same_provider = key.startswith(f"{account.provider}:")
            same_login = get_str(entry, "login") == account.login
            if same_provider and same_login and entry is not folder_entry:
                entries.append(entry)
        return entries

    def _entry_to_write(self, account: Account) -> Json:
        """Return this login's entry for the folder. Another login's entry is first moved out of the way."""
        entry = get_object(self._accounts, account.key)
        if not _belongs_to(entry, account):
            if entry["login"]:
                self._other_logins[f"{account.provider}:{entry['login']}"] = entry
            entry = {}
        entry["login"] = account.login
        self._accounts[account.key] = entry
        return entry


def _belongs_to(entry: Json, account: Account) -> bool:
    """Return whether the entry is this login's. One with no login is an earlier Tower's, and counts."""
    return "login" not in entry or entry["login"] == account.login


def _has_current_reading(entry: object, now: float) -> bool:
    return bool(quota.current(state_format.readings_from_json(entry), now))


def _is_recent_session(entry: object, now: float) -> bool:
    seen_at = times.parse(get_value(entry, "seen_at"))
    return seen_at is not None and seen_at > now - _SESSION_LIFETIME


def _history_steps(
    account: Account, before: dict[str, Reading], after: dict[str, Reading]
) -> list[quota_history.Step]:
    """Return a step for each window that is new, or has moved to another whole percentage."""
    return [
        quota_history.Step(
            at=int(reading.seen_at),
            account=account,
            window=quota.without_pool(window),
            percent=reading.percent,
            pool=quota.pool_of(window),
        )
        for window, reading in after.items()
        if window not in before or int(before[window].percent) != int(reading.percent)
    ]


def path() -> str:
    return os.path.join(paths.state_dir(), "state.json")


def _lasting_copy_path() -> str:
    return os.path.join(paths.data_dir(), "readings.json")


def problem() -> str | None:
    """Return why the state file cannot be used, or None if it can."""
    if folder_problem := paths.state_dir_problem():
        return f"the state folder {folder_problem}"
    if os.path.exists(path()) and not files.is_readable(path()):
        return f"{path()} is not a file that can be read"
    return None


def load() -> State:
    """Return the state file's contents or, if it is missing or unusable, those of its lasting copy."""
    document = {} if problem() else _read(path())
    if not document and os.path.isfile(_lasting_copy_path()):
        document = _read(_lasting_copy_path())
    return State(document)


@contextmanager
def editing(now: float) -> Iterator[State]:
    """Yield the state under its lock, and save it afterwards if it changed.

    Raises `locks.Busy` or `paths.UnusableFolder`.
    """
    with locks.holding(os.path.join(paths.usable_state_dir(), "state.lock")):
        if file_problem := problem():
            raise paths.UnusableFolder(file_problem, hint="move it away")
        state = load()
        yield state
        if state.changed:
            _save(state, now)


def _read(file_path: str) -> Json:
    return parse_object(files.read_bytes(file_path, _LARGEST_FILE_BYTES) or b"{}")


def _save(state: State, now: float) -> None:
    text = json.dumps(state.to_json(now), indent=2, ensure_ascii=False) + "\n"
    raw = text.encode("utf-8", "backslashreplace")
    files.replace(path(), raw, durable=False, temporary=path() + ".tmp")
    paths.make_private_dir(paths.data_dir())
    files.replace(_lasting_copy_path(), raw, durable=False, temporary=_lasting_copy_path() + ".tmp")
    quota_history.add(state.steps)
