"""A command that the loop runs and listens to. When its block ends, so has all that it started."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from tower.core.loop_terms import SESSION_VARIABLE
from tower.loop.process_tree import ProcessTree, inheriting_orphans
from tower.store import files

_TICK = 0.05
_LOOK_EVERY = 0.5
_TIME_TO_STOP = 4
_TAIL = 8000


class Running(Protocol):
    @property
    def status(self) -> int | None: ...

    @property
    def errors(self) -> str:
        """The end of its standard error."""

    def lines(self) -> Iterator[bytes | None]:
        """Its output until it ends, and None many times a second. A line of over 16 MB is left out."""

    def stop(self, number: signal.Signals) -> None:
        """Signal it, once. If it does not end in a few seconds, `lines` does."""


class _Child:
    def __init__(self, process: subprocess.Popen[bytes], brood: ProcessTree) -> None:
        self._process, self._brood = process, brood
        self._errors, self._rest, self._overlong = b"", bytearray(), False
        self._give_up_at: float | None = None

    @property
    def status(self) -> int | None:
        return self._process.poll()

    @property
    def errors(self) -> str:
        return self._errors.decode("utf-8", "replace")

    def stop(self, number: signal.Signals) -> None:
        if self._give_up_at is None:
            self._give_up_at = time.monotonic() + _TIME_TO_STOP
            self._process.send_signal(number)
            self._brood.look()

    def lines(self) -> Iterator[bytes | None]:
        looked_at = time.monotonic()
        with selectors.DefaultSelector() as pipes:
            for pipe in filter(None, (self._process.stdout, self._process.stderr)):
                pipes.register(pipe, selectors.EVENT_READ)
            while self._give_up_at is None or time.monotonic() < self._give_up_at:
                ended = self.status is not None
                ready = pipes.select(0 if ended else _TICK)
                if ended:  # Something that it started may hold the pipes, and write to them for ever.
                    self._give_up_at = self._give_up_at or time.monotonic() + 1
                    if not ready:
                        break
                for key, _ in ready:
                    if not (block := os.read(key.fd, 2**16)):
                        pipes.unregister(key.fileobj)
                    elif key.fileobj is self._process.stderr:
                        self._errors = (self._errors + block)[-_TAIL:]
                    else:
                        yield from self._split(block)
                if time.monotonic() - looked_at > _LOOK_EVERY:
                    self._brood.look()
                    looked_at = time.monotonic()
                yield None
        yield from self._split(b"\n")

    def _split(self, block: bytes) -> Iterator[bytes]:
        *ends, start = block.split(b"\n")
        for end in ends:
            if not self._overlong:
                yield bytes(self._rest) + end
            self._rest, self._overlong = bytearray(), False
        self._rest += start
        if len(self._rest) > files.LONGEST_LINE:
            self._rest, self._overlong = bytearray(), True


@contextmanager
def started(argv: list[str], env: dict[str, str], cwd: str, given: str, record: str) -> Iterator[Running]:
    """`given` is its input, and `env` bears its mark. `record` is where its processes are written down."""
    brood = ProcessTree(record, env[SESSION_VARIABLE])
    brood.save()
    with tempfile.TemporaryFile(dir=os.path.dirname(record)) as stdin:
        stdin.write(given.encode("utf-8", "replace"))
        stdin.seek(0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            argv, stdin=stdin, stdout=pipe, stderr=pipe, cwd=cwd, env=env, start_new_session=True
        )
    with process, inheriting_orphans():
        try:
            brood.adopt(process.pid)
            with _tied_to_the_loop(process.pid):
                brood.expect_orphans()
                yield _Child(process, brood)
        finally:
            brood.end()


@contextmanager
def _tied_to_the_loop(group: int) -> Iterator[None]:
    """A client that outlived its loop would work on into a bill. The pipe closes however the loop dies."""
    argv, quiet = ["/bin/sh", "-c", f"read _ || kill -s TERM -- -{group}"], subprocess.DEVNULL
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as tie:
        try:
            yield
        finally:
            tie.kill()
