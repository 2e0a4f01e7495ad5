"""Running a program on a pseudo-terminal, with Tower at the keyboard."""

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

_ROWS = 40
_COLUMNS = 120
_POLL_SECONDS = 0.05
_READ_BYTES = 2**16
_KEPT_BYTES = 2**14
_LAST_WORDS_LENGTH = 200
_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[()]?.)")


class Keyboard:
    """The user's side of a program's terminal."""

    def __init__(self, process: subprocess.Popen[bytes], terminal_fd: int) -> None:
        self._process = process
        self._terminal_fd = terminal_fd
        self._recent_output = b""

    def press(self, keys: str) -> None:
        if self._is_running():
            os.write(self._terminal_fd, keys.encode())

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Return whether `condition` came true in time, and before the program ended.

        The program's output is read meanwhile, because a terminal that nobody reads blocks its program.
        """
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                return False
            if not self._read_output():
                return False
        return True

    def last_words(self) -> str:
        """Return the end of the program's output as one line, without its escape sequences."""
        output = self._recent_output.decode(errors="replace")
        words = _ESCAPE_SEQUENCE.sub(" ", output).split()
        return text.one_line(" ".join(words)[-_LAST_WORDS_LENGTH:])

    def _is_running(self) -> bool:
        return self._process.poll() is None

    def _read_output(self) -> bool:
        """Wait a moment for output and keep it. Return whether more can come."""
        readable, _, _ = select.select([self._terminal_fd], [], [], _POLL_SECONDS)
        if not readable:
            return self._is_running()
        try:
            output = os.read(self._terminal_fd, _READ_BYTES)
        except OSError:  # This is how Linux says that the other end has closed.
            return False
        self._recent_output = (self._recent_output + output)[-_KEPT_BYTES:]
        return bool(output)


@contextmanager
def run_in_terminal(argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> Iterator[Keyboard]:
    """Run a program during the block. At the end, kill it and all that it started."""
    earlier_children = set(psutil.Process().children())
    user_fd, program_fd = pty.openpty()
    with open(user_fd, "rb", buffering=0):  # Closes the descriptor at the end.
        try:
            with open(program_fd, "r+b", buffering=0) as terminal:
                fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))
                process = subprocess.Popen(
                    argv,
                    env=env,
                    cwd=cwd,
                    stdin=terminal,
                    stdout=terminal,
                    stderr=terminal,
                    start_new_session=True,
                )
            yield Keyboard(process, user_fd)
        finally:
            # A signal can come before Popen has returned, so the program is looked for among the children.
            for child in set(psutil.Process().children()) - earlier_children:
                _kill_with_descendants(child)


def _kill_with_descendants(process: psutil.Process) -> None:
    descendants: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess, ProcessLookupError, PermissionError):  # It may have ended by itself.
        os.killpg(process.pid, signal.SIGSTOP)  # So that it starts nothing while its children are listed.
        descendants = process.children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for member in (process, *descendants):  # Some may have left the process group.
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
