"""One simulated clock for several programs.

Each program has a thread, but only one runs at a time: it goes on until it sleeps, and then whatever is due
soonest runs. So a seed always plays the same way, and no two loops are ever in a write together.
"""

from __future__ import annotations

import heapq
import itertools
import threading
from collections.abc import Callable

from bench.simulation.world import Killed

Action = Callable[[], object]


class Clock:
    def __init__(self, now: float) -> None:
        self.now = now
        self.running: Program | None = None
        self._due: list[tuple[float, int, Action]] = []
        self._order = itertools.count()

    def at(self, time: float, action: Action) -> None:
        heapq.heappush(self._due, (max(time, self.now), next(self._order), action))

    def run(self) -> None:
        """Run until nothing more is due."""
        while self._due:
            self.now, _, action = heapq.heappop(self._due)
            action()


class Program:
    """A function that starts now, and can sleep and be killed."""

    def __init__(self, clock: Clock, main: Callable[[Program], None]) -> None:
        self.is_alive = True
        self._clock = clock
        self._is_killed = False
        self._error: BaseException | None = None
        self._may_run = threading.Semaphore(0)
        self._has_paused = threading.Semaphore(0)
        threading.Thread(target=self._live, args=(main,), daemon=True).start()
        clock.at(clock.now, self._resume)

    def sleep(self, seconds: float) -> None:
        self._clock.at(self._clock.now + seconds, self._resume)
        self._has_paused.release()
        self._may_run.acquire()
        if self._is_killed:
            raise Killed

    def kill(self) -> None:
        self._is_killed = True
        self._resume()

    def _resume(self) -> None:
        if not self.is_alive:
            return
        self._clock.running = self
        self._may_run.release()
        self._has_paused.acquire()
        self._clock.running = None
        if self._error:
            raise self._error

    def _live(self, main: Callable[[Program], None]) -> None:
        self._may_run.acquire()
        try:
            main(self)
        except BaseException as error:  # noqa: BLE001  The clock's thread raises it.
            self._error = error
        self.is_alive = False
        self._has_paused.release()
