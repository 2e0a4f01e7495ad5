"""Following one session event by event: when to end it, and what its end means. There is no I/O here.

A session is due to wind down when a window reaches its pause level, or its context reaches CRITICAL. The
model reads of that when its tools next return. From then it has `GRACE` replies, after which the loop ends
it.

Times here are ticks of a monotonic clock, so that a laptop's sleep does not count as silence.
"""

from __future__ import annotations

from typing import NamedTuple

from tower.core import events, quota, text, times
from tower.core.events import Event
from tower.core.loop_terms import Levels
from tower.core.quota import Figure
from tower.loop import gate
from tower.project.journal import Ending

GRACE = 5
_TIME_TO_EXIT = 5  # Seconds that the client may take to exit after its result.
_MOST_DENIALS = 20
_LONGEST_LAST_WORDS = 1500
_LONGEST_REASON = 300

_FAULT_ENDINGS: dict[events.Fault, Ending] = {
    events.PASSING: Ending.FAULT,
    events.LOGIN: Ending.LOGIN,
    events.BUDGET: Ending.BUDGET,
    events.OTHER: Ending.CRASH,
}


class SessionEnd(NamedTuple):
    kind: Ending
    why: str  # A clause, with no capital and no full stop.


class SessionTracker:
    def __init__(self, levels: Levels, idle_timeout: float, tick: float, model: str | None = None) -> None:
        self.replies = 0
        self.last_words = ""
        self.denials: dict[str, events.Denied] = {}  # By remedy.
        self.cost: float | None = None
        self.refusal: events.Refused | None = None  # Set if the latest request was refused.
        self.halt: SessionEnd | None = None  # Set once the loop has to end the client.

        self._levels = levels
        self._idle_timeout = idle_timeout
        self._model = model  # Another model's own window does not end this session.
        self._last_sign_of_life = tick
        self._is_retrying = False
        self._result: events.Finished | None = None
        self._full_windows: dict[str, SessionEnd] = {}
        self._full_context: SessionEnd | None = None
        self._replies_when_told: int | None = None

    @property
    def wind_down(self) -> SessionEnd | None:
        """Why the session should wind down, if it should. Quota comes first, since a wait follows it."""
        for window in quota.with_usual_windows(self._full_windows):
            if window in self._full_windows:
                return self._full_windows[window]
        return self._full_context

    @property
    def completed(self) -> bool:
        """Whether the model ended its turn itself."""
        return self._result is not None and self._result.fault is None

    def see(self, event: Event, tick: float) -> None:
        """Take account of one event."""
        self._is_retrying = isinstance(event, events.Retrying)
        if not self._is_retrying:
            self._last_sign_of_life = tick

        match event:
            case events.Started(model) if model:
                self._model = model
            case events.Replied(context, point):
                self._see_reply(context, point)
            case events.Returned():
                self._see_tools_return()
            case events.Measured(figures):
                self._see_figures(figures)
            case events.Compacted():
                self._full_context = None
            case events.Refused():
                self.refusal = event
            case events.Overdrawn() if not self._levels.may_bill:
                self.cut(SessionEnd(Ending.REFUSED, "the quota is spent, and more would be billed"))
            case events.Billed(source) if not self._levels.may_bill:
                self.cut(SessionEnd(Ending.BILLED, source))
            case events.Said(words):
                self.last_words = text.ends(words, _LONGEST_LAST_WORDS)
            case events.Denied() if len(self.denials) < _MOST_DENIALS:
                self.denials.setdefault(event.remedy, event)
            case events.Finished():
                self._result = event
                if event.cost is not None:
                    self.cost = event.cost
            case _:
                pass  # The set is open: any other event is only a sign of life.

        if self.wind_down is None:
            self._replies_when_told = None

    def _see_reply(self, context: int, point: int) -> None:
        self.replies += 1
        self._result = None
        self.refusal = None
        self._cut_if_replies_exceed(GRACE)
        if point and 100 * context / point >= self._levels.context:
            why = f"the context was at {text.tokens(context)} tokens"
            self._full_context = SessionEnd(Ending.CONTEXT, why)

    def _see_tools_return(self) -> None:
        if self.wind_down is None:
            return
        if self._replies_when_told is None:
            self._replies_when_told = self.replies
        self._cut_if_replies_exceed(GRACE - 1)  # The last reply's tools have run, so nothing is half done.

    def _see_figures(self, figures: dict[str, Figure]) -> None:
        for window, figure in figures.items():
            if quota.counts_for(window, self._model) and self._levels.should_pause(window, figure.percent):
                why = f"the {quota.label(window)} window was at {quota.percent_text(figure.percent)}"
                self._full_windows[window] = SessionEnd(Ending.QUOTA, why)
            else:
                self._full_windows.pop(window, None)

    def _cut_if_replies_exceed(self, allowed: int) -> None:
        cause = self.wind_down
        if cause is None or self._replies_when_told is None:
            return
        if self.replies - self._replies_when_told > allowed:
            self.cut(SessionEnd(cause.kind, f"{cause.why}, and the session went on"))

    def see_time_pass(self, tick: float) -> None:
        """End a client that has been silent for too long."""
        silence = tick - self._last_sign_of_life
        should_have_exited = self._result is not None and not self._result.more_to_come
        if should_have_exited and silence > min(_TIME_TO_EXIT, self._idle_timeout):
            self.cut(self.end(status=0, errors=""))
        elif silence > self._idle_timeout and self._is_retrying:
            self.cut(SessionEnd(Ending.FAULT, "the API could not be reached"))
        elif silence > self._idle_timeout:
            self.cut(SessionEnd(Ending.IDLE, f"nothing happened for {times.span(self._idle_timeout)}"))

    def cut(self, end: SessionEnd) -> None:
        """Have the client ended. The first reason stands."""
        if self.halt is None:
            self.halt = end

    def end(self, status: int | None, errors: str) -> SessionEnd:
        """Return how the session ended, given the client's exit status and the end of its standard error."""
        if self.halt:
            return self.halt
        if self.refusal and not self.completed:
            limit = gate.limit_name(self.refusal.limit, self.refusal.model)
            return SessionEnd(Ending.REFUSED, f"it hit the {limit} limit")
        if self._result is None:
            why = f"the client ended with status {status} and no result"
            if errors.strip():
                why += f": {text.one_line(errors, _LONGEST_REASON)}"
            return SessionEnd(Ending.CRASH, why)
        if self._result.fault:
            why = text.one_line(self._result.message, _LONGEST_REASON)
            return SessionEnd(_FAULT_ENDINGS[self._result.fault], why)
        return self.wind_down or SessionEnd(Ending.CLEAN, "it ended by itself")
