"""Slow questions to the clients, asked in the background and remembered, failures too.

`Lookups.get` never waits. It gives what is known and, if that is old, starts a thread to ask again. So a view
is drawn at once, and drawn again when an answer comes.
"""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from tower.clients import probe
from tower.core import times
from tower.core.errors import TowerError
from tower.core.json_fields import (
    Json,
    get_object,
    get_str,
)
from tower.store import cache, crash_log, paths

RETRY_AFTER = 15 * times.MINUTE
_LOCK_PATIENCE = 3 * times.MINUTE


class DoNotRetry(TowerError):
    """A failure that stands until its cache file is deleted."""


class Question(NamedTuple):
    path: str  # Of its cache file.
    ask: Callable[[Json], Json]  # From the last answer to a new one.
    life: float


class LookupResult(NamedTuple):
    """The last good answer, and how the last try went."""

    answer: Json
    asked_at: float = 0
    failure: str | None = None
    final: bool = False
    pending: bool = False

    def holds(self, life: float) -> bool:
        age = time.time() - self.asked_at
        return self.final or -times.MINUTE < age < (RETRY_AFTER if self.failure else life)


class Lookups:
    def __init__(self) -> None:
        self._threads: dict[str, threading.Thread] = {}
        self._unsaved: dict[str, LookupResult] = {}
        self._starting = threading.Lock()

    def get(self, question: Question) -> LookupResult:
        with self._starting:
            thread = self._threads.get(question.path)
            asking = thread is not None and thread.is_alive()  # Before the read, or an answer could slip by.
            known = self.last(question)
            if known.holds(question.life) or probe.MARK in os.environ:
                return known
            if not asking:
                thread = threading.Thread(target=self._renew, args=(question,), daemon=True)
                self._threads[question.path] = thread
                thread.start()
            return known._replace(pending=True)

    def get_and_wait(self, question: Question) -> LookupResult:
        """Like `get`, but wait for the answer."""
        self.get(question)
        self.wait()
        return self.last(question)

    def last(self, question: Question) -> LookupResult:
        """What is known, without asking."""
        saved = cache.load(question.path)
        known = LookupResult(
            get_object(saved, "answer"),
            times.moment(saved.get("asked_at")) or 0,
            get_str(saved, "failure") or None,
            saved.get("final") is True,
        )
        unsaved = self._unsaved.get(question.path)
        return unsaved if unsaved and unsaved.asked_at > known.asked_at else known

    def wait(self, seconds: float = math.inf) -> None:
        """Until every question is answered, or for `seconds`."""
        deadline = time.monotonic() + seconds
        for thread in list(self._threads.values()):
            thread.join(None if seconds == math.inf else deadline - time.monotonic())

    def _renew(self, question: Question) -> None:
        from filelock import FileLock  # Slow to import, and not needed while the cache is warm.

        known = self.last(question)
        try:
            paths.private(os.path.dirname(question.path))
            with FileLock(question.path + ".lock", timeout=_LOCK_PATIENCE):
                known = self.last(question)  # Another Tower may have asked meanwhile.
                if not known.holds(question.life):
                    known = _asked(question, known.answer)
                    saved = {"answer": known.answer, "failure": known.failure, "final": known.final}
                    cache.save(question.path, {"asked_at": times.iso(int(known.asked_at)), **saved})
        except OSError as error:
            failure = f"the cache cannot be written: {error}"
            self._unsaved[question.path] = known._replace(asked_at=time.time(), failure=failure)


def _asked(question: Question, before: Json) -> LookupResult:
    try:
        return LookupResult(question.ask(before), time.time())
    except Exception as error:  # noqa: BLE001  Whatever it was, it shows in the provider's row.
        return LookupResult(
            before, time.time(), crash_log.explain(error), final=isinstance(error, DoNotRetry)
        )
