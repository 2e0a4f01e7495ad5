"""Slow questions to the clients, asked in the background.

Each question has a cache file, which holds its last good answer and how the last attempt went. A failure is
cached too, so that a broken client is not started again at every redraw.

`Lookups.get` never waits. It returns what the cache holds and, if that is old, starts a thread to ask again.
So a view is drawn at once, and drawn again when an answer comes. A lock beside the cache file keeps several
Tower processes from asking the same question at once.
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
from tower.core.json_fields import Json, get_object, get_str
from tower.store import cache, crash_log, paths

_RETRY_FAILURE_AFTER = 15 * times.MINUTE
_LOCK_TIMEOUT = 3 * times.MINUTE
_CLOCK_TOLERANCE = times.MINUTE  # A result from further in the future means that the clock was set back.


class DoNotRetry(TowerError):
    """A failure after which the question is not asked again until its cache file is deleted."""


class Question(NamedTuple):
    cache_path: str
    ask: Callable[[Json], Json]  # It takes the last answer and returns a new one.
    max_age: float  # An answer is used for this many seconds.


class LookupResult(NamedTuple):
    """The last good answer, and how the last attempt went."""

    answer: Json
    asked_at: float = 0
    failure: str | None = None  # Why the last attempt failed, if it did.
    final: bool = False  # That failure was a `DoNotRetry`.
    pending: bool = False  # A thread is asking now.

    def is_due(self, max_age: float) -> bool:
        """Return whether it is time to ask again."""
        if self.final:
            return False
        age = time.time() - self.asked_at
        if age <= -_CLOCK_TOLERANCE:
            return True
        if self.failure:
            return age >= _RETRY_FAILURE_AFTER
        return age >= max_age


class Lookups:
    """The questions that this process has asked. Several threads may share one."""

    def __init__(self) -> None:
        # Both of these are keyed by the question's cache path.
        self._threads: dict[str, threading.Thread] = {}
        self._unsaved_results: dict[str, LookupResult] = {}
        self._start_lock = threading.Lock()

    def get(self, question: Question) -> LookupResult:
        """Return what is known now, and ask again in the background if that is due."""
        with self._start_lock:
            # Check the thread before the cache. Otherwise an answer could arrive between the two, unseen.
            thread = self._threads.get(question.cache_path)
            is_being_asked = thread is not None and thread.is_alive()
            result = self.last(question)
            if not result.is_due(question.max_age) or probe.is_inside_probe():
                return result
            if not is_being_asked:
                thread = threading.Thread(target=self._renew, args=(question,), daemon=True)
                self._threads[question.cache_path] = thread
                thread.start()
            return result._replace(pending=True)

    def get_and_wait(self, question: Question) -> LookupResult:
        """Ask again if that is due, and return the result once it has come."""
        self.get(question)
        self.wait()
        return self.last(question)

    def last(self, question: Question) -> LookupResult:
        """Return what is known, without asking."""
        saved = _load(question.cache_path)
        unsaved = self._unsaved_results.get(question.cache_path)
        if unsaved and unsaved.asked_at > saved.asked_at:
            return unsaved
        return saved

    def wait(self, seconds: float = math.inf) -> None:
        """Wait until every question is answered, but for no longer than `seconds`."""
        deadline = time.monotonic() + seconds
        for thread in list(self._threads.values()):
            timeout = None if seconds == math.inf else deadline - time.monotonic()
            thread.join(timeout)

    def _renew(self, question: Question) -> None:
        """Ask the question and save the result. This runs in a thread of its own."""
        from filelock import FileLock  # It is slow to import, and is not needed while the cache is fresh.

        result = self.last(question)
        try:
            paths.make_private_dir(os.path.dirname(question.cache_path))
            with FileLock(question.cache_path + ".lock", timeout=_LOCK_TIMEOUT):
                result = self.last(question)  # Another Tower process may have asked in the meantime.
                if result.is_due(question.max_age):
                    result = _ask(question, result.answer)
                    _save(question.cache_path, result)
        except OSError as error:
            failure = f"the cache cannot be written: {error}"
            self._unsaved_results[question.cache_path] = result._replace(
                asked_at=time.time(), failure=failure
            )


def _ask(question: Question, last_answer: Json) -> LookupResult:
    """Return a new answer, or else the last answer with the reason for the failure."""
    try:
        answer = question.ask(last_answer)
    except Exception as error:  # noqa: BLE001  Any failure is shown in the provider's row.
        return LookupResult(
            last_answer,
            asked_at=time.time(),
            failure=crash_log.explain(error),
            final=isinstance(error, DoNotRetry),
        )
    return LookupResult(answer, asked_at=time.time())


def _load(cache_path: str) -> LookupResult:
    saved = cache.load(cache_path)
    return LookupResult(
        answer=get_object(saved, "answer"),
        asked_at=times.parse(saved.get("asked_at")) or 0,
        failure=get_str(saved, "failure") or None,
        final=saved.get("final") is True,
    )


def _save(cache_path: str, result: LookupResult) -> None:
    document = {
        "asked_at": times.iso(int(result.asked_at)),
        "answer": result.answer,
        "failure": result.failure,
        "final": result.final,
    }
    cache.save(cache_path, document)
