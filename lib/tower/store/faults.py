"""The error boundary of the hooks and the statusline, its log, and the record of when each last ran.

A hook must never harm the session, and must never fail unseen. So each feature runs inside
`Boundary.around`, which catches whatever it raises and lets the other features run. The fault goes to
`faults.log`. The user is told of it once per session: a fault that is already in the log is not news.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tower.core import text, times
from tower.core.session_state import SessionState
from tower.store import files, locks, paths, sessions

_ROTATE_AT_BYTES = 256 * 1024
_LONGEST_FAULT = 300
_LONGEST_TRACEBACK = 8000


class Boundary:
    """Lets each feature fail alone, and collects what the user should be told.

    `shown` is false for a hook whose output cannot reach the user. Its faults are logged with a remark, so
    that they are still news to a hook that can show them.
    """

    def __init__(self, *, shown: bool = True) -> None:
        self._log_remark = "" if shown else " (not shown)"
        self.session = "-"  # The caller sets this once it has parsed its input.
        self.news: list[str] = []  # A line for the user about each new fault.
        self.unlogged: str | None = None  # A fault that could not be written to the log.

    @contextmanager
    def around(self, feature: str) -> Iterator[None]:
        """Run the block, and record any exception instead of raising it."""
        try:
            yield
        except locks.Busy as error:  # This costs one update, which is not worth the user's attention.
            self._log_if_new(feature, str(error))
        except paths.UnusableFolder as error:  # The log is in that folder.
            self.unlogged = str(error)
        except Exception as error:  # noqa: BLE001
            import traceback  # Too slow to import when nothing fails.

            self.report(feature, f"{type(error).__name__}: {error}", traceback.format_exc())

    @contextmanager
    def session_state(self, session: str, subagent: str, now: float) -> Iterator[tuple[SessionState, bool]]:
        """Yield a session's state, and whether changes to it will be stored.

        If the state cannot be locked, the block still runs, on a copy that is thrown away.
        """
        with self.around("state"), ExitStack() as stack:
            locked_state = None
            with self.around("state"):
                locked_state = stack.enter_context(sessions.editing(session, subagent, now))
            if locked_state is None:
                yield sessions.load(session, subagent), False
            else:
                yield locked_state, True

    def report(self, feature: str, fault: str, details: str = "") -> None:
        """Log a fault, and add it to `news` if this session has not met it before."""
        fault = text.one_line(fault, _LONGEST_FAULT)
        if self._log_if_new(feature, fault, details):
            self.news.append(f"[tower] Fault in {feature}: {fault} (log: {log_path()})")

    def _log_if_new(self, feature: str, fault: str, details: str = "") -> bool:
        """Log the fault unless it is there already. Return whether it was written."""
        summary = f"session {text.one_line(self.session)}{self._log_remark}, {feature}: {fault}"
        try:
            paths.usable_state_dir()
            log = files.read_bytes(log_path()) or b""
            if summary.encode() in log:
                return False
            _append_to_log(summary, details)
        except (OSError, paths.UnusableFolder):
            self.unlogged = f"{feature}: {fault}"
            return False
        return True


def log_path() -> str:
    return os.path.join(paths.state_dir(), "faults.log")


def _append_to_log(summary: str, details: str) -> None:
    """Write a line with the time and the summary, and the details indented below it."""
    lines = [f"{times.iso(int(time.time()))} {summary}"]
    lines += [f"    {line}" for line in text.shorten(details, _LONGEST_TRACEBACK).splitlines()]
    size = files.append(log_path(), "\n".join(lines))
    if size > _ROTATE_AT_BYTES:
        files.rotate(log_path())


def logged() -> list[str]:
    """Return the first line of each logged fault, oldest first."""
    if paths.state_dir_problem():
        return []
    log = files.read_text(log_path()) or ""
    return [line for line in log.splitlines() if line and not line.startswith(" ")]


def note_run(event: str) -> None:
    """Record that the hook for `event`, or "statusline", ran just now. `tower doctor` reports it."""
    stamp = os.path.join(paths.usable_state_dir(), f"{event}.ran")
    descriptor = os.open(stamp, os.O_WRONLY | os.O_CREAT, files.PRIVATE_MODE)
    os.utime(descriptor)
    os.close(descriptor)


def last_run(event: str) -> float | None:
    """Return when the hook for `event`, or "statusline", last ran."""
    stamp = os.path.join(paths.state_dir(), f"{event}.ran")
    return os.path.getmtime(stamp) if os.path.exists(stamp) else None
