"""The machine as the loop meets it: clocks, signals, sleep and processes. The simulation brings its own."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from tower.clients import agent as agents
from tower.loop import child

_POLL = 0.25


class Host:
    interrupted: signal.Signals | None = None

    def now(self) -> float:
        return time.time()

    def tick(self) -> float:
        """A clock that stands still while the machine sleeps."""
        return time.monotonic()

    def nap(self, at_most: float) -> None:
        """Short, so that a wait follows the wall clock whatever that does."""
        time.sleep(max(0, min(at_most, _POLL)))

    def agent(self, name: str, setup: agents.Setup) -> agents.Agent:
        return agents.make(name, setup)

    def start(
        self, argv: list[str], env: dict[str, str], cwd: str, given: str, record: str
    ) -> AbstractContextManager[child.Running]:
        return child.started(argv, env, cwd, given, record)

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Note signals in place of dying of them, and keep the machine awake."""
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                    stack.callback(signal.signal, number, signal.signal(number, self._note))
            # Ctrl-Z would suspend the loop alone, and leave its client working with no one watching.
            stack.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, lambda *_: None))
            if argv := _keeping_awake():
                quiet = subprocess.DEVNULL
                keeper = subprocess.Popen(
                    argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
                )
                stack.enter_context(keeper)
                stack.callback(keeper.terminate)
            yield

    def _note(self, number: int, _: object) -> None:
        self.interrupted = self.interrupted or signal.Signals(number)


def _keeping_awake() -> list[str] | None:
    """Either ends with the loop, however that ends: `cat` reads a pipe that only the loop holds."""
    if shutil.which("caffeinate"):
        return ["caffeinate", "-i", "-w", str(os.getpid())]
    if shutil.which("systemd-inhibit"):
        return ["systemd-inhibit", "--what=idle:sleep", "--who=Tower", "--why=A loop is running", "cat"]
    return None
