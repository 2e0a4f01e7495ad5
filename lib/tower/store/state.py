"""The state file: readings by account, marks by session. It is replaced whole, so readers need no lock."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tower.core import loose, merge, times
from tower.core.errors import TowerError
from tower.core.loose import Json
from tower.core.marks import Marks
from tower.core.quota import Account, Figure, Reading
from tower.store import files, history, paths, state_format

VERSION = 1
_PATIENCE = 0.5
_LARGEST = 2**20
_MOST_SESSIONS = 32  # Of each kind.
_SESSION_LIFE = 7 * times.DAY  # For so long an idle session's weekly figure could pass for news.
_SUBAGENT_LIFE = 6 * times.HOUR


class Busy(TowerError):
    """The lock was not free in time. That costs one update."""


class State:
    """Entries stay JSON until they are asked for: a hook needs one of each."""

    def __init__(self, document: Json) -> None:
        self._accounts = loose.obj(document.get("accounts"))
        self._sessions = loose.obj(document.get("sessions"))
        self.changed = False
        self.steps: list[history.Step] = []

    def accounts(self) -> list[Account]:
        return [Account(*key.split(":", 1)) for key in self._accounts if ":" in key]

    def readings(self, account: Account) -> dict[str, Reading]:
        """As stored, so some may be past their reset: see `quota.current`."""
        return state_format.readings(self._accounts.get(account.key))

    def believe(self, account: Account, figures: dict[str, Figure], now: float) -> None:
        if not figures:
            return
        stored = self.readings(account)
        self._accounts[account.key] = state_format.readings_json(merge.believe(stored, figures, now))
        self.steps += [
            history.Step(int(now), account, window, figure.percent)
            for window, figure in figures.items()
            if window not in stored or int(stored[window].percent) != int(figure.percent)
        ]
        self.changed = True

    def forget(self, account: Account) -> None:
        self.changed |= self._accounts.pop(account.key, None) is not None

    def marks(self, session: str, agent: str = "") -> Marks:
        return state_format.marks(loose.obj(self._sessions.get(_key(session, agent))))

    def keep(self, session: str, agent: str, marks: Marks, now: float) -> None:
        key, fields = _key(session, agent), state_format.marks_json(marks)
        old = dict(loose.obj(self._sessions.get(key)))
        seen_at = times.moment(old.pop("seen_at", None)) or 0
        if fields != old or (fields and now - seen_at > times.HOUR):
            self._sessions.pop(key, None)  # The latest comes last.
            self._sessions[key] = {"seen_at": times.iso(int(now)), **fields}
            self.changed = True

    def loop_session(self, loop: str) -> str | None:
        """The session that bears the mark `loop`."""
        return next((key for key, it in self._sessions.items() if loose.obj(it).get("loop") == loop), None)

    def text(self, now: float) -> str:
        """Readings are indented. A session takes one line, which is quicker to write and to read past."""
        kept = self._recent(now)
        sessions = ",".join(f"\n    {json.dumps(key)}: {json.dumps(self._sessions[key])}" for key in kept)
        top = json.dumps({"version": VERSION, "accounts": self._accounts}, indent=2, ensure_ascii=False)
        return top.removesuffix("\n}") + f',\n  "sessions": {{{sessions}\n  }}\n}}\n'

    def _recent(self, now: float) -> list[str]:
        """Each kind has room of its own, so a script's many sessions cannot push out an idle terminal."""
        kinds: dict[tuple[bool, bool], list[str]] = {}
        for key, entry in self._sessions.items():
            life = _SUBAGENT_LIFE if "/" in key else _SESSION_LIFE
            if (times.moment(loose.obj(entry).get("seen_at")) or 0) > now - life:
                kinds.setdefault(("/" in key, "statusline" in entry), []).append(key)
        return [key for keys in kinds.values() for key in keys[-_MOST_SESSIONS:]]


def _key(session: str, agent: str) -> str:
    return f"{session}/{agent}" if agent else session


def path() -> str:
    return os.path.join(paths.state_dir(), "state.json")


def load() -> State:
    """The state as it stands. It is empty if the file is missing or spoilt, or its folder is not ours."""
    return State({}) if paths.state_dir_problem() else _read()


def _read() -> State:
    return State(loose.parse(files.read_bytes(path(), _LARGEST) or b"{}"))


@contextmanager
def editing(now: float) -> Iterator[State]:
    """The state under its lock, written back if it changed. Raises `Busy` or `paths.UnusableFolder`."""
    lock = os.open(os.path.join(paths.usable_state_dir(), "state.lock"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        _acquire(lock)
        state = _read()
        yield state
        if state.changed:
            raw = state.text(now).encode("utf-8", "backslashreplace")
            files.replace(path(), raw, durable=False, aside=path() + ".tmp")
            history.add(state.steps)
    finally:
        os.close(lock)


def _acquire(lock: int) -> None:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise Busy("another process holds the state file's lock") from None
            time.sleep(0.003)
