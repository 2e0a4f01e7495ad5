"""The user's --notify command. It runs beside the loop, so a slow one holds nothing up."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from typing import Literal, NamedTuple

from tower.core import text
from tower.project.runs import Run

_TIMEOUT = 30
_TIMEOUT_AFTER_A_SIGNAL = 3
_LONGEST_VARIABLE = 1000


class _Notification(NamedTuple):
    process: subprocess.Popen[bytes]
    started: float


class Notifier:
    def __init__(self, command: str) -> None:
        self._command = command
        self._running: list[_Notification] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def start(self, run: Run, event: Literal["wait", "end"], message: str, **details: object) -> None:
        """Start the command. The facts go in its environment, so that none is ever part of the command."""
        if not self._command:
            return
        facts = {
            "event": event,
            "message": message,
            "project": run.project,
            "task": run.task,
            "sessions": run.sessions,
            **details,
        }
        env = dict(os.environ)
        for name, value in facts.items():
            env[f"TOWER_{name.upper()}"] = text.one_line(str(value), _LONGEST_VARIABLE)
        process = subprocess.Popen(
            ["sh", "-c", self._command],
            cwd=run.project if os.path.isdir(run.project) else os.sep,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._running.append(_Notification(process, time.monotonic()))

    def collect(self, *, was_interrupted: bool) -> list[str]:
        """Kill the commands that are out of time, and return a remark for each that has failed."""
        timeout = _TIMEOUT_AFTER_A_SIGNAL if was_interrupted else _TIMEOUT
        remarks = []
        for notification in list(self._running):
            process = notification.process
            if process.poll() is None and time.monotonic() - notification.started > timeout:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                remarks.append(f"The --notify command had not ended after {timeout}s, and was stopped.")
            elif process.returncode:
                remarks.append(f"The --notify command failed with status {process.returncode}.")
            if process.returncode is not None:
                self._running.remove(notification)
        return remarks
