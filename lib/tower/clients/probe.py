"""Running one of a client's own commands to ask it a question.

A probe runs without a shell, has a deadline, and leaves nothing running. It gets a process group of its own,
and the whole group is killed when the `with started(...)` block ends, or when Tower exits.

Never quote a probe's raw output in an error, because a client may print a login link.
"""

from __future__ import annotations

import atexit
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tower.core.errors import TowerError

_PROBE_VARIABLE = "TOWER_PROBE"
_MEGABYTE = 2**20
_LONGEST_OUTPUT = _MEGABYTE
_BLOCK_SIZE = 2**16
_OUTPUT_POLL_INTERVAL = 0.1
_EXIT_POLL_INTERVAL = 0.01

_running_groups: set[int] = set()


class ProbeResult(NamedTuple):
    status: int
    output: bytes


class Probe:
    """A running command. Reading from it raises `TowerError` once its time is up."""

    def __init__(self, process: subprocess.Popen[bytes], name: str, timeout: float) -> None:
        self._process = process
        self._name = name
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout

    def send(self, line: str) -> None:
        """Write a line to the command, which must have been started with `with_stdin`."""
        assert self._process.stdin
        with suppress(BrokenPipeError):  # The command has ended, and its output will show that.
            self._process.stdin.write(line.encode() + b"\n")

    def lines(self) -> Iterator[bytes]:
        """Yield the lines of output as they come, and last whatever follows the final newline."""
        unfinished_line = b""
        size = 0
        for block in self._blocks():
            size += len(block)
            if size > _LONGEST_OUTPUT:
                raise TowerError(f"`{self._name}` printed over {_LONGEST_OUTPUT // _MEGABYTE} MB")
            *whole_lines, unfinished_line = (unfinished_line + block).split(b"\n")
            yield from whole_lines
        yield unfinished_line

    def answer(self) -> ProbeResult:
        """Close the command's input, wait for it to end, and return its status and its remaining output."""
        if self._process.stdin:
            self._process.stdin.close()
        output = b"\n".join(self.lines())
        while self._process.poll() is None:
            time.sleep(min(_EXIT_POLL_INTERVAL, self._seconds_left()))
        return ProbeResult(self._process.returncode, output)

    def _blocks(self) -> Iterator[bytes]:
        """Yield output until the command ends, even if a process that it started still holds the pipe."""
        assert self._process.stdout
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            while True:
                has_ended = self._process.poll() is not None
                wait = 0 if has_ended else min(_OUTPUT_POLL_INTERVAL, self._seconds_left())
                if selector.select(wait):
                    block = self._process.stdout.read(_BLOCK_SIZE)
                    if not block:
                        return
                    yield block
                elif has_ended:
                    return

    def _seconds_left(self) -> float:
        """Return the time until the deadline, or raise `TowerError` if it has passed."""
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise TowerError(f"`{self._name}` gave no answer in {self._timeout:g} s")
        return seconds


@contextmanager
def started(
    argv: Sequence[str],
    *,
    name: str,
    timeout: float,
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    with_stdin: bool = False,
    with_stderr: bool = False,
) -> Iterator[Probe]:
    """Run `argv` for the length of a `with` block.

    `name` is what errors call the command. `env` is its whole environment, by default Tower's own.
    `with_stdin` allows `Probe.send`, and `with_stderr` makes standard error part of the output.
    """
    if env is None:
        env = os.environ
    try:
        process = subprocess.Popen(
            argv,
            bufsize=0,
            cwd=cwd,
            env={**env, _PROBE_VARIABLE: "1"},
            stdin=subprocess.PIPE if with_stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if with_stderr else subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise TowerError(f"`{name}` cannot be run: {error.strerror} ({error.filename})") from error
    _running_groups.add(process.pid)
    with process:
        try:
            yield Probe(process, name, timeout)
        finally:
            if process.pid not in _running_groups:
                # Tower is exiting and has killed the command. End this thread before it uses the answer.
                raise SystemExit
            _kill_group(process.pid)


def is_inside_probe() -> bool:
    """Return whether a probe started this process.

    A probed client may run a statusline that runs Tower, and that Tower must not start another probe.
    """
    return _PROBE_VARIABLE in os.environ


def _kill_group(group: int) -> None:
    _running_groups.discard(group)
    # Either error means that the group has ended. macOS raises the second for a zombie.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


@atexit.register
def _kill_all_groups() -> None:
    """Kill every probe. Ctrl-C reaches neither another process group nor the thread that waits for it."""
    for group in list(_running_groups):
        _kill_group(group)
