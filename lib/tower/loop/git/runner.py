"""Running git for the loop, so that it can neither hang the run nor fail unseen.

Any git command can hang: on a network file system, a file monitor, a filter or a hook. So each has a time
limit, and a much shorter one once the run has to end. A command that fails raises `GitFailed`, so that a
failure is never mistaken for an empty answer.
"""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from tower.core import text, times
from tower.core.errors import TowerError
from tower.store import files

_POLL_SECONDS = 0.1
_SECONDS_ONCE_ENDING = 3  # Enough to take stock of a session that a signal or the deadline has cut off.
_SECONDS_TO_CLEAN_UP = 1  # After TERM, git removes its lock files.


class GitFailed(TowerError):
    """A git command failed, or did not end in time. `exit_status` is None unless it exited by itself."""

    def __init__(self, message: str, exit_status: int | None = None) -> None:
        super().__init__(message)
        self.exit_status = exit_status


@dataclass(frozen=True)
class Git:
    folder: str
    run_is_ending: Callable[[], bool] = lambda: False
    timeout: float = 5 * times.MINUTE

    def within(self, folder: str) -> Git:
        """Return a `Git` for another folder, given as an absolute path or from this one."""
        return replace(self, folder=os.path.join(self.folder, folder))

    def text(self, *arguments: str) -> str:
        """Return what a command prints, without the last line end."""
        return os.fsdecode(self.run(*arguments)).removesuffix("\n")

    def names(self, *arguments: str) -> list[str]:
        """Return the entries that a command prints under its `-z`."""
        return [os.fsdecode(entry) for entry in self.run(*arguments).split(b"\0") if entry]

    def ask(self, *arguments: str) -> str | None:
        """Return what a command prints, or None if it exits with status 1, which is how git says no."""
        try:
            return self.text(*arguments)
        except GitFailed as failure:
            if failure.exit_status == 1:
                return None
            raise

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Return a command's output. `env` is added to its environment."""
        command = f"git {_verb(arguments)}"
        try:
            process = self._start(arguments, stdin, env or {})
        except FileNotFoundError as error:
            raise GitFailed(f"`{command}` could not be run: git is not on PATH") from error
        with process:
            output, errors = self._wait(process, command)
        if process.returncode != 0:
            reason = text.one_line(files.decode(errors), 500) or f"exit status {process.returncode}"
            raise GitFailed(f"`{command}` failed: {reason}", process.returncode)
        return output

    def _start(
        self, arguments: tuple[str, ...], stdin: bytes, env: Mapping[str, str]
    ) -> subprocess.Popen[bytes]:
        with tempfile.TemporaryFile() as stdin_file:
            stdin_file.write(stdin)
            stdin_file.seek(0)
            return subprocess.Popen(
                ["git", "--no-optional-locks", "-C", self.folder, *arguments],
                stdin=stdin_file,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **env},
                start_new_session=True,
            )

    def _wait(self, process: subprocess.Popen[bytes], command: str) -> tuple[bytes, bytes]:
        began = time.monotonic()
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_POLL_SECONDS)
            waited = time.monotonic() - began
            if waited > self.timeout or (waited > _SECONDS_ONCE_ENDING and self.run_is_ending()):
                _end_group(process)
                raise GitFailed(f"`{command}` had not ended after {times.span(waited)}, and was stopped")


def _verb(arguments: tuple[str, ...]) -> str:
    """Return the name of the command, past any of git's own options."""
    words = [word for word in arguments if not word.startswith("-") and "=" not in word]
    return words[0] if words else ""


def _end_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_CLEAN_UP)
        os.killpg(process.pid, signal.SIGKILL)
