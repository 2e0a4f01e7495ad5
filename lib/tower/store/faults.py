"""The hot path's error boundary, its log, and the record of when each hook last ran."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tower.core import text, times
from tower.core.session_state import SessionState
from tower.store import files, locks, paths, sessions

_ROTATE_AT = 2**18


class Boundary:
    """Lets a feature fail alone. Each fault is logged, and is news once per session."""

    def __init__(self, *, shown: bool = True) -> None:
        self._aside = "" if shown else " (not shown)"  # So that it is still news to a hook that can show it.
        self.session = "-"
        self.news: list[str] = []
        self.unlogged: str | None = None  # A fault that even the log could not take.

    @contextmanager
    def around(self, feature: str) -> Iterator[None]:
        try:
            yield
        except locks.Busy as error:
            self._log(feature, str(error))
        except paths.UnusableFolder as error:
            self.unlogged = str(error)
        except Exception as error:  # noqa: BLE001
            import traceback

            self.report(feature, f"{type(error).__name__}: {error}", traceback.format_exc())

    @contextmanager
    def session_state(self, session: str, subagent: str, now: float) -> Iterator[tuple[SessionState, bool]]:
        """A session's marks, and whether they will be kept. If they cannot be, the block still runs."""
        with self.around("state"), ExitStack() as stack:
            marks = None
            with self.around("state"):
                marks = stack.enter_context(sessions.editing(session, subagent, now))
            yield marks or sessions.load(session, subagent), marks is not None

    def report(self, feature: str, fault: str, details: str = "") -> None:
        fault = text.one_line(fault, 300)
        if self._log(feature, fault, details):
            self.news.append(f"[tower] Fault in {feature}: {fault} (log: {log_path()})")

    def _log(self, feature: str, fault: str, details: str = "") -> bool:
        entry = f"session {text.one_line(self.session)}{self._aside}, {feature}: {fault}"
        indented = "".join(f"\n    {line}" for line in text.ends(details, 8000).splitlines())
        try:
            paths.usable_state_dir()
            if entry.encode() in (files.read_bytes(log_path()) or b""):
                return False
            if files.append(log_path(), f"{times.iso(int(time.time()))} {entry}{indented}") > _ROTATE_AT:
                os.replace(log_path(), log_path() + ".1")
        except (OSError, paths.UnusableFolder):
            self.unlogged = f"{feature}: {fault}"
            return False
        return True


def log_path() -> str:
    return os.path.join(paths.state_dir(), "faults.log")


def logged() -> list[str]:
    """The first line of each fault, oldest first."""
    log = "" if paths.state_dir_problem() else files.read_text(log_path()) or ""
    return [line for line in log.splitlines() if line and not line.startswith(" ")]


def note_run(event: str) -> None:
    stamp = os.open(os.path.join(paths.usable_state_dir(), f"{event}.ran"), os.O_WRONLY | os.O_CREAT, 0o600)
    os.utime(stamp)
    os.close(stamp)


def last_run(event: str) -> float | None:
    """When the hook for `event`, or "statusline", last ran."""
    stamp = os.path.join(paths.state_dir(), f"{event}.ran")
    return os.path.getmtime(stamp) if os.path.exists(stamp) else None
