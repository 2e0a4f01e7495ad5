"""One session, followed event by event: when to end it, and what its end means. Pure.

At a pause level or CRITICAL context the session is due to wind down. The model hears of that when its tools
next return, and has five replies from then. Times here are monotonic, so a laptop's sleep is not silence.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from tower.core import events, quota, text, times
from tower.core.events import Event
from tower.core.loop_terms import Levels

GRACE = 5
_LINGER = 5  # Seconds that the client may take to exit after its result.
_MOST_DENIALS = 20

CLEAN, QUOTA, CONTEXT, WALL = "clean", "quota", "context", "wall"
FAULT, IDLE, CRASH, CUT = "fault", "idle", "crash", "cut"
BILLED, LOGIN, BUDGET = "billed", "login", "budget"
WAITED_OUT = (QUOTA, WALL, FAULT)
_FAULTS = {events.PASSING: FAULT, events.LOGIN: LOGIN, events.BUDGET: BUDGET, events.OTHER: CRASH}


class SessionEnd(NamedTuple):
    kind: str
    why: str


@dataclass
class SessionTracker:
    levels: Levels
    idle_timeout: float
    last_sign: float
    model: str | None = None  # Another model's own window does not end this session.
    replies: int = 0
    last_words: str = ""
    denials: dict[str, events.Denied] = field(default_factory=dict)
    cost: float | None = None
    halt: SessionEnd | None = None  # Set once the loop has to end the client.
    refused: bool = False
    _causes: dict[str, SessionEnd] = field(default_factory=dict)
    _heard_at: int | None = None
    _retrying: bool = False
    _result: events.Finished | None = None

    @property
    def due(self) -> SessionEnd | None:
        """Why the session should wind down. Quota comes first, since a wait follows it."""
        return next(
            (
                self._causes[it]
                for it in (*quota.with_usual_windows(self._causes), CONTEXT)
                if it in self._causes
            ),
            None,
        )

    @property
    def completed(self) -> bool:
        """The model ended its turn itself."""
        return self._result is not None and self._result.fault is None

    def see(self, event: Event, tick: float) -> None:
        self._retrying = isinstance(event, events.Retrying)
        self.last_sign = self.last_sign if self._retrying else tick
        match event:
            case events.Started(model):
                self.model = model or self.model
            case events.Replied(context, point):
                self.replies, self._result, self.refused = self.replies + 1, None, False
                self._enforce(beyond=GRACE)
                if point and 100 * context / point >= self.levels.context:
                    self._causes[CONTEXT] = SessionEnd(
                        CONTEXT, f"the context was at {text.tokens(context)} tokens"
                    )
            case events.Returned() if self.due:
                self._heard_at = self.replies if self._heard_at is None else self._heard_at
                self._enforce(beyond=GRACE - 1)
            case events.Measured(figures):
                for window, figure in figures.items():
                    self._measure(window, figure.percent)
            case events.Compacted():
                self._causes.pop(CONTEXT, None)
            case events.Refused():
                self.refused = True
            case events.Overdrawn() if not self.levels.may_bill:
                self.cut(SessionEnd(WALL, "the quota is spent, and more would be billed"))
            case events.Billed(source) if not self.levels.may_bill:
                self.cut(SessionEnd(BILLED, source))
            case events.Said(words):
                self.last_words = text.ends(words, 1500)
            case events.Denied(remedy=remedy) if len(self.denials) < _MOST_DENIALS:
                self.denials.setdefault(remedy, event)
            case events.Finished(cost=cost):
                self._result, self.cost = event, self.cost if cost is None else cost
            case _:
                pass
        if not self.due:
            self._heard_at = None

    def _measure(self, window: str, percent: float) -> None:
        if quota.counts_for(window, self.model) and self.levels.pause(window, percent):
            why = f"the {quota.label(window)} window was at {quota.percent_text(percent)}"
            self._causes[window] = SessionEnd(QUOTA, why)
        else:
            self._causes.pop(window, None)

    def _enforce(self, beyond: int) -> None:
        if self.due and self._heard_at is not None and self.replies - self._heard_at > beyond:
            self.cut(SessionEnd(self.due.kind, f"{self.due.why}, and the session went on"))

    def wait(self, tick: float) -> None:
        """Time has passed."""
        silence = tick - self.last_sign
        if self._result and not self._result.more_to_come and silence > min(_LINGER, self.idle_timeout):
            self.cut(self.ending(0, ""))
        elif silence > self.idle_timeout:
            silent = SessionEnd(IDLE, f"nothing happened for {times.span(self.idle_timeout)}")
            self.cut(SessionEnd(FAULT, "the API could not be reached") if self._retrying else silent)

    def cut(self, ending: SessionEnd) -> None:
        self.halt = self.halt or ending

    def ending(self, status: int | None, errors: str) -> SessionEnd:
        """`errors` is what the client last wrote to standard error."""
        result = self._result
        if self.halt:
            return self.halt
        if self.refused and (result is None or result.fault):
            return SessionEnd(WALL, "it was refused at a usage limit")
        if result is None:
            said = f": {text.one_line(errors, 300)}" if errors.strip() else ""
            return SessionEnd(CRASH, f"the client ended with status {status} and no result{said}")
        if result.fault:
            return SessionEnd(_FAULTS[result.fault], text.one_line(result.message, 300))
        return self.due or SessionEnd(CLEAN, "it ended by itself")
