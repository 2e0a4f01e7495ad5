"""Asking a client's own command a question: no shell, a deadline, and nothing left running."""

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

MARK = "TOWER_PROBE"  # In a probe's environment, since a client may run a statusline that runs Tower.
_LONGEST_ANSWER = 2**20
_running: set[int] = set()


class ProbeResult(NamedTuple):
    status: int
    output: bytes


class Probe:
    """A running command. Never quote its output in an error: a client may print a login link."""

    def __init__(self, process: subprocess.Popen[bytes], name: str, timeout: float) -> None:
        self._process, self._name, self._timeout = process, name, timeout
        self._deadline = time.monotonic() + timeout

    def send(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # It has ended, which shows in its output.
            self._process.stdin.write(line.encode() + b"\n")

    def lines(self) -> Iterator[bytes]:
        """Until the command ends, even if something that it started still holds the pipe."""
        assert self._process.stdout
        rest, size = b"", 0
        with selectors.DefaultSelector() as output:
            output.register(self._process.stdout, selectors.EVENT_READ)
            while True:
                ended = self._process.poll() is not None
                if not output.select(0 if ended else min(0.1, self._time_left())):
                    if ended:
                        break
                    continue
                if not (block := self._process.stdout.read(2**16)):
                    break
                if (size := size + len(block)) > _LONGEST_ANSWER:
                    raise TowerError(f"`{self._name}` printed over {_LONGEST_ANSWER // 2**20} MB")
                *whole, rest = (rest + block).split(b"\n")
                yield from whole
        yield rest

    def answer(self) -> ProbeResult:
        """Close its input, and wait for its end."""
        if self._process.stdin:
            self._process.stdin.close()
        output = b"\n".join(self.lines())
        while (status := self._process.poll()) is None:
            time.sleep(min(0.01, self._time_left()))
        return ProbeResult(status, output)

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TowerError(f"`{self._name}` gave no answer in {self._timeout:g} s")
        return left


@contextmanager
def started(
    argv: Sequence[str],
    *,
    name: str,
    timeout: float,
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    talk: bool = False,
    with_stderr: bool = False,
) -> Iterator[Probe]:
    """`argv` in a process group that ends with the block. Errors call it `name`. `talk` opens its stdin."""
    try:
        process = subprocess.Popen(
            argv,
            bufsize=0,
            cwd=cwd,
            env={**(os.environ if env is None else env), MARK: "1"},
            stdin=subprocess.PIPE if talk else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if with_stderr else subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise TowerError(f"`{name}` cannot be run: {error.strerror} ({error.filename})") from error
    _running.add(process.pid)
    with process:
        try:
            yield Probe(process, name, timeout)
        finally:
            if process.pid not in _running:  # Tower is exiting and has killed it: its answer means nothing.
                raise SystemExit
            _end(process.pid)


def _end(group: int) -> None:
    _running.discard(group)
    with suppress(ProcessLookupError, PermissionError):  # It is gone. macOS gives the second for a zombie.
        os.killpg(group, signal.SIGKILL)


@atexit.register
def _end_all() -> None:
    """Ctrl-C does not reach another process group, nor the thread that waits for it."""
    for group in list(_running):
        _end(group)
