"""One session, from top to bottom: prepare, run the client, take stock of what it left, and record that.

While the client runs, each of its events goes first to the tracker, which decides whether to end it. Only
then is the event recorded, since a write can be slow and the client's next request may cost money.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterable

from tower.clients.agent import Agent
from tower.core import events, quota
from tower.core.loop_terms import NEVER, Terms
from tower.loop import prompt
from tower.loop.child import Child
from tower.loop.context import LoopContext
from tower.loop.outcome import SessionResult
from tower.loop.repository import Changes
from tower.loop.tracker import SessionEnd, SessionTracker
from tower.project import handoff, journal
from tower.project.handoff import ItemState
from tower.project.journal import Ending
from tower.project.runs import Run

_SIGNAL_NOT_UNDERSTOOD = "The last session's signal did not count: it has to be one word, alone on its line."
_MAY_TEAR_A_WRITE = (Ending.CRASH, Ending.CUT, Ending.IDLE)
_MOST_FILES_IN_HANDOFF = 40
_MOST_FILES_IN_JOURNAL = 1000


def run(context: LoopContext, record: Run, agent: Agent, budget: float | None) -> SessionResult:
    """Run session number `record.sessions`, which may cost `budget` dollars, and return what came of it."""
    handoffs = context.handoffs
    handoff_before = handoffs.prepare_for_session()
    files_before = context.repository.snapshot()
    key = secrets.token_hex(6)

    context.log(journal.SessionStarted(record.sessions, agent.name))
    client = _SupervisedClient(context, agent, key, budget)
    end = client.run(prompt.compose(record, agent, context.options, handoff_before, key))
    tracker = client.tracker

    # A session that worked on after its signal, and was then cut off, may have changed its mind.
    signal_stands = tracker.completed or not client.worked_after_signal
    signal_text = handoffs.signal_text() if signal_stands else ""
    signal = handoff.signal(signal_text)
    ended_in_order = tracker.completed or signal is not None

    changes = context.repository.changes_since(files_before)
    wrote_handoff = handoffs.settle(may_be_torn=signal is None and end.kind in _MAY_TEAR_A_WRITE)
    made_progress = not changes.is_empty or handoff.closed_any(handoff_before, handoffs.text())
    was_active = tracker.replies > 0 or wrote_handoff or made_progress or signal is not None

    if was_active and not (wrote_handoff and ended_in_order):
        title = f"session {record.sessions} ({agent.title})"
        _add_to_handoff(context, title, end.why, tracker.last_words, changes)
    feedback = None
    if ended_in_order:
        feedback = _SIGNAL_NOT_UNDERSTOOD if signal is None and signal_text.strip() else ""

    denials = list(tracker.denials.values())
    context.log(
        journal.SessionEnded(
            session=record.sessions,
            agent=agent.name,
            ending=end.kind,
            why=end.why,
            signal=signal,
            files=changes.files[:_MOST_FILES_IN_JOURNAL],
            commits=changes.commits,
            denials=denials,
            cost_usd=tracker.cost,
        )
    )
    return SessionResult(
        end=end,
        signal=signal,
        was_active=was_active,
        made_progress=made_progress,
        wrote_handoff=wrote_handoff,
        feedback=feedback,
        denials=tuple(denials),
        cost=tracker.cost,
        open_items=handoff.counts(handoff.checklist(handoffs.text()))[ItemState.OPEN],
    )


class _SupervisedClient:
    """The client's process, with the tracker that follows it."""

    def __init__(self, context: LoopContext, agent: Agent, key: str, budget: float | None) -> None:
        levels = context.options.levels
        if not context.limits.has_quota(agent):
            levels = levels._replace(five_hour=NEVER, seven_day=NEVER)
        self._context = context
        self._agent = agent
        self._launch = agent.launch(Terms(f"{agent.name}:{key}", levels), budget)
        self._last_refusal: events.Refused | None = None
        self._has_signalled = False
        self.worked_after_signal = False
        self.tracker = SessionTracker(levels, context.options.idle_timeout, context.host.tick(), agent.model)

    def run(self, prompt_text: str) -> SessionEnd:
        """Start the client and follow it. When this returns, nothing that it started is still running."""
        context = self._context
        launch = self._launch
        self._log_readings()
        try:
            with context.host.start(
                launch.argv, launch.env, context.project, prompt_text, context.store.processes
            ) as child:
                for line in child.lines():
                    self._handle(child, launch.reader.poll() if line is None else launch.reader.take(line))
                self._handle(child, launch.reader.poll())
                end = self.tracker.end(child.status, child.errors)
        except OSError as error:
            if error.filename != launch.argv[0]:
                raise
            # The client can be missing for a moment, while it is updated.
            return SessionEnd(Ending.FAULT, f"`{error.filename}` could not be run: {error.strerror}")

        if end.kind is Ending.REFUSED and self._last_refusal:
            context.limits.add_refusal(
                self._agent, self._last_refusal, context.host.now(), ended_session=True
            )
        return end

    def _handle(self, child: Child, new_events: Iterable[events.Event]) -> None:
        for event in new_events:
            self._handle_event(child, event)
        if child.status is None:
            self.tracker.see_time_pass(self._context.host.tick())
            if hard_stop := self._context.hard_stop():
                self.tracker.cut(SessionEnd(Ending.CUT, _as_clause(hard_stop.why)))
        if self.tracker.halt:
            child.stop(self._launch.stop_signal)

    def _handle_event(self, child: Child, event: events.Event) -> None:
        context = self._context
        tracker = self.tracker
        was_winding_down = tracker.wind_down is not None
        may_have_been_refused = tracker.refusal is not None or tracker.replies == 0
        if isinstance(event, events.Overdrawn) and not self._has_reset_ahead(event.wall):
            event = events.Billed("extra usage, with no reset to wait for")

        tracker.see(event, context.host.tick())
        if tracker.halt:
            child.stop(self._launch.stop_signal)
        elif may_have_been_refused and isinstance(event, events.Replied):
            context.limits.drop_refusals(self._agent, context.host.now())

        self._record(event)
        if tracker.wind_down and not was_winding_down and tracker.replies > 0:
            context.log(journal.WindingDown(tracker.wind_down.why))

    def _has_reset_ahead(self, refusal: events.Refused) -> bool:
        if refusal.resets_at is None:
            return False
        return refusal.resets_at + self._context.options.reset_margin > self._context.host.now()

    def _record(self, event: events.Event) -> None:
        context = self._context
        now = context.host.now()
        match event:
            case events.Started(model):
                context.limits.note_model(self._agent, model, now)
            case events.Replied(tokens, point) if tokens:
                context.log(journal.ContextMeasured(tokens, point))
            case events.Called(tool, detail):
                self.worked_after_signal = self._has_signalled
                context.log(journal.ToolCalled(tool, detail))
            case events.Returned():
                context.handoffs.keep()
                if context.handoffs.has_new_signal():
                    self._has_signalled = True
                    self.worked_after_signal = False
            case events.Measured(figures, age):
                context.limits.add_figures(self._agent, figures, asked_at=now - age)
                self._log_readings()
            case events.Overdrawn(refusal) if not context.options.allow_billing:
                self._record_refusal(refusal)
            case events.Refused():
                self._record_refusal(event)
            case _:
                pass  # The set is open: no other event leaves a record.

    def _record_refusal(self, refusal: events.Refused) -> None:
        context = self._context
        self._last_refusal = refusal
        context.limits.add_refusal(self._agent, refusal, context.host.now())
        context.log(journal.RequestRefused(self._agent.name, refusal.limit, refusal.model, refusal.resets_at))

    def _log_readings(self) -> None:
        context = self._context
        readings = quota.current(context.limits.readings(self._agent), context.host.now())
        windows: dict[str, journal.WindowUse | None] = dict.fromkeys(quota.with_usual_windows(readings))
        for window, reading in readings.items():
            windows[window] = journal.WindowUse(reading.percent, reading.resets_at)
        context.log(journal.QuotaMeasured(self._agent.name, windows))


def note_killed_session(context: LoopContext, number: int) -> None:
    """Tell the next session that the loop was killed while this one ran."""
    _add_to_handoff(context, f"session {number}", "the loop was killed", "", Changes(files=[], commits=[]))


def _add_to_handoff(context: LoopContext, title: str, why: str, last_words: str, changes: Changes) -> None:
    """Add what the loop knows of a session that left no handoff, or may have worked on past it."""
    status = context.repository.status() if context.repository.is_in_git() else {}
    lines = [f"The handoff may lack this session's work. How it ended: {why}."]
    if last_words:
        lines.append(f"Its last message: {last_words}")
    lines += _titled_list("Files that it touched, which may be unfinished:", changes.files)
    lines += _titled_list("Its commits:", changes.commits)
    lines += _titled_list("git status:", [f"{letters} {name}" for name, letters in status.items()])
    context.handoffs.add_section(title, lines)


def _titled_list(title: str, items: list[str]) -> list[str]:
    if not items:
        return []
    lines = [title, *(f"  {item}" for item in items[:_MOST_FILES_IN_HANDOFF])]
    if len(items) > _MOST_FILES_IN_HANDOFF:
        lines.append(f"  and {len(items) - _MOST_FILES_IN_HANDOFF:,} more")
    return lines


def _as_clause(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].removesuffix(".")
