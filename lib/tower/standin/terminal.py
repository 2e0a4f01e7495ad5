"""A program on a pseudo-terminal, with Tower at the keyboard."""

from __future__ import annotations

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tower.core import text

_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[()]?.)")
_SIZE = struct.pack("4H", 40, 120, 0, 0)
_SCREEN_KEPT = 2**14


class Keyboard:
    def __init__(self, process: subprocess.Popen[bytes], terminal: int) -> None:
        self._process, self._terminal = process, terminal
        self._printed = b""

    def press(self, keys: str) -> None:
        if self._process.poll() is None:
            os.write(self._terminal, keys.encode())

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """Whether `done` came true in time, and before the program ended."""
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() > deadline or not self._read():
                return False
        return True

    def last_words(self) -> str:
        """The end of what it printed, without its drawing."""
        return text.one_line(
            " ".join(_ESCAPE.sub(" ", self._printed.decode(errors="replace")).split())[-200:]
        )

    def _read(self) -> bool:
        """A terminal that nobody reads blocks its program."""
        if not select.select([self._terminal], [], [], 0.05)[0]:
            return self._process.poll() is None
        try:
            block = os.read(self._terminal, 2**16)
        except OSError:  # How Linux says that the other end has closed.
            return False
        self._printed = (self._printed + block)[-_SCREEN_KEPT:]
        return bool(block)


@contextmanager
def started(argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> Iterator[Keyboard]:
    """The program, and all that it starts, end with the block."""
    earlier_children = set(psutil.Process().children())
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0):
        try:
            with open(theirs, "r+b", buffering=0) as terminal:
                fcntl.ioctl(terminal, termios.TIOCSWINSZ, _SIZE)
                process = subprocess.Popen(
                    argv,
                    env=env,
                    cwd=cwd,
                    stdin=terminal,
                    stdout=terminal,
                    stderr=terminal,
                    start_new_session=True,
                )
            yield Keyboard(process, ours)
        finally:
            # A signal can come before Popen has returned, so the program is looked for among the children.
            for child in set(psutil.Process().children()) - earlier_children:
                _end(child)


def _end(process: psutil.Process) -> None:
    family: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess, ProcessLookupError, PermissionError):  # It has ended by itself.
        os.killpg(process.pid, signal.SIGSTOP)  # So that it starts nothing while its children are counted.
        family = process.children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for member in (process, *family):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
