"""The machine as the loop meets it: clocks, signals, sleep and processes.

The simulated nights in `bench/` replace this class, and so run the real loop on a clock of their own.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from tower.clients import agent as agents
from tower.loop import child

_LONGEST_NAP = 0.25


class Host:
    interrupted: signal.Signals | None = None  # The first signal that the loop got.

    def now(self) -> float:
        return time.time()

    def tick(self) -> float:
        """Return the time by a clock that stands still while the machine sleeps."""
        return time.monotonic()

    def nap(self, at_most: float) -> None:
        """Sleep briefly. A wait is many naps, so that it follows the wall clock whatever that does."""
        time.sleep(max(0, min(at_most, _LONGEST_NAP)))

    def agent(self, name: str, setup: agents.Setup) -> agents.Agent:
        return agents.make(name, setup)

    def start(
        self, argv: list[str], env: dict[str, str], cwd: str, list_path: str
    ) -> AbstractContextManager[child.Child]:
        return child.started(argv, env, cwd, list_path)

    @contextmanager
    def unattended(self) -> Iterator[None]:
        """During the block, note signals in place of dying of them, and keep the machine awake."""
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):
                stack.enter_context(_handling(number, self._note_signal))
            if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup has it ignored.
                stack.enter_context(_handling(signal.SIGHUP, self._note_signal))
            # Ctrl-Z would suspend the loop alone, and leave its client working with no one watching.
            stack.enter_context(_handling(signal.SIGTSTP, lambda *_: None))
            stack.enter_context(_handling(signal.SIGTTOU, signal.SIG_IGN))  # So would `stty tostop`.
            if argv := _command_to_stay_awake():
                stack.enter_context(_running(argv))
            yield

    def _note_signal(self, number: int, _frame: object) -> None:
        if self.interrupted is None:
            self.interrupted = signal.Signals(number)


@contextmanager
def _handling(
    number: signal.Signals, handler: Callable[[int, object], None] | signal.Handlers
) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def _running(argv: list[str]) -> Iterator[None]:
    with subprocess.Popen(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            yield
        finally:
            process.terminate()


def _command_to_stay_awake() -> list[str] | None:
    """Return a command that keeps the machine awake, and that ends however the loop does.

    `caffeinate` watches the loop's process. `cat` reads a pipe that only the loop holds.
    """
    if shutil.which("caffeinate"):
        return ["caffeinate", "-i", "-w", str(os.getpid())]
    if shutil.which("systemd-inhibit"):
        return ["systemd-inhibit", "--what=idle:sleep", "--who=Tower", "--why=A loop is running", "cat"]
    return None
