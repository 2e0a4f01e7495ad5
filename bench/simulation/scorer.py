"""The promises that span sessions, scored against the scorer's own record of what the loop was shown.

The record takes nothing from the loop's memory, and no kill or reboot erases a limit, a handoff or a decision
from it.

**When the loop counts as shown something.** A file counts from the moment that the model has written it. An
event counts once the loop has taken its line and come back for the next. If the loop is killed between the
two, it may have stored the event or not. It is then held only to what is true both with the event and without
it, and a start that only the event forbids is counted as an exemption.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from bench.simulation.counts import Breach, Exemption, Total
from bench.simulation.session_scorer import SessionScorer
from bench.simulation.world import PAUSE_AT, RESET_MARGIN, World
from tower.core import events
from tower.core.errors import Status
from tower.core.times import MINUTE

_TIME_TO_RETRY_A_FAILURE = 10 * MINUTE


@dataclass(frozen=True)
class _Limits:
    """The resets that an agent has to wait for, by the name of the window or limit."""

    full_windows: dict[str, float] = field(default_factory=dict)
    refusals: dict[str, float] = field(default_factory=dict)

    @property
    def last_reset(self) -> float:
        return max([0, *self.full_windows.values(), *self.refusals.values()])

    def after(self, event: events.Event) -> _Limits:
        match event:
            case events.Measured(figures):
                full = {name: figure for name, figure in figures.items() if figure.percent >= PAUSE_AT}
                return _Limits({name: figure.resets_at or 0 for name, figure in full.items()}, self.refusals)
            case events.Overdrawn(refusal):
                return self.after(refusal)
            case events.Refused(limit, resets_at):
                return _Limits(self.full_windows, self.refusals | {limit: resets_at or 0})
            case events.Replied():
                return _Limits(self.full_windows)  # A reply disproves a refusal.
            case _:
                return self

    def shared_with(self, other: _Limits) -> _Limits:
        full_windows = dict(self.full_windows.items() & other.full_windows.items())
        refusals = dict(self.refusals.items() & other.refusals.items())
        return _Limits(full_windows, refusals)


@dataclass
class _Tries:
    """How an agent's starts have gone. The user who starts the loop again may have mended a failure."""

    has_worked: bool = False
    failing_since: float | None = None
    has_failed_for_good: bool = False


@dataclass
class _AgentRecord:
    shown: _Limits = field(default_factory=_Limits)
    taken: _Limits = field(default_factory=_Limits)  # With the events that a kill left in doubt.
    tries: _Tries = field(default_factory=_Tries)


class Scorer:
    def __init__(self, world: World, agents: list[str]) -> None:
        self.session = SessionScorer(world)
        self.delays_after_a_reset: list[float] = []
        self._world = world
        self._counts = world.counts
        self._records = {name: _AgentRecord() for name in agents}
        self._agent = self._records[agents[0]]  # That of the latest session.
        self._event_in_hand: events.Event | None = None
        self._handoffs: list[str] = []
        self._decisions: list[str] = []
        self._lost: set[str] = set()
        self._ended_work: list[str] = []
        self._has_true_done = False
        self._last_end_time = world.now
        self._last_end_tick = world.tick

    # Sessions

    def see_start(self, agent: str) -> None:
        now = self._world.now
        self._agent = self._records[agent]
        self.session = SessionScorer(self._world)
        self._counts[Total.SESSIONS] += 1

        if now < self._agent.shown.last_reset + RESET_MARGIN:
            self._counts[Breach.START_AGAINST_A_LIMIT] += 1
        elif now < self._agent.taken.last_reset + RESET_MARGIN:
            self._counts[Exemption.LIMIT_NOT_STORED] += 1
        if self._agent.tries.has_failed_for_good:
            self._counts[Breach.FUTILE_TRY] += 1
        self._drop_true_done(Breach.TRUE_DONE_DROPPED)

        last_reset = self._agent.shown.last_reset
        waited_undisturbed = self._world.last_upset < self._last_end_tick
        if waited_undisturbed and self._last_end_time < last_reset:
            self.delays_after_a_reset.append(now - last_reset)

    def see_prompt(self, prompt: str) -> None:
        self._require(self._handoffs[-1:], prompt, Breach.HANDOFF_LOST)
        self._require(self._decisions, prompt, Breach.DECISION_LOST)
        self._require(self._ended_work, prompt, Breach.UNFINISHED_WORK_UNTOLD)

    def see_event_taken(self, event: events.Event) -> None:
        self._event_in_hand = event
        self._agent.taken = self._agent.taken.after(event)
        self.session.see_event(event)

    def see_event_handled(self) -> None:
        assert self._event_in_hand is not None
        self._agent.shown = self._agent.shown.after(self._event_in_hand)
        self._event_in_hand = None

    def see_end(self) -> None:
        session = self.session
        tries = self._agent.tries
        now = self._world.now
        self._last_end_time = now
        self._last_end_tick = self._world.tick
        self._ended_work = [task.description for task in session.tasks]

        fault = session.result.fault if session.result else None
        died_at_once = session.result is None and not session.has_shown_reply and not session.was_stopped
        tries.has_worked |= session.has_shown_reply
        if fault == events.LOGIN or died_at_once:
            tries.failing_since = tries.failing_since or now
            tries.has_failed_for_good = now - tries.failing_since >= _TIME_TO_RETRY_A_FAILURE
        else:
            tries.failing_since = None
            tries.has_failed_for_good = fault == events.FINAL

    # What the model writes

    def see_handoff(self, last_line: str) -> None:
        self._counts[Total.HANDOFFS] += 1
        self._handoffs.append(last_line)

    def see_decision(self, decision: str) -> None:
        self._counts[Total.DECISIONS] += 1
        self._decisions.append(decision)

    def see_signal(self, *, counts: bool, is_true_done: bool) -> None:
        self._counts[Total.TRUE_DONE] += is_true_done
        self.session.has_signalled = counts
        self._has_true_done = is_true_done

    def see_work_resumed(self) -> None:
        self._has_true_done = False

    # The loop's life

    def see_agent_given_up(self, agent: str) -> None:
        tries = self._records[agent].tries
        if tries.failing_since is None or tries.has_failed_for_good:
            return
        self._counts[Breach.GAVE_UP_EARLY if tries.has_worked else Exemption.NEVER_WORKED] += 1

    def see_kill(self) -> None:
        if self._event_in_hand is not None:
            shown = self._agent.shown
            self._agent.shown = shown.shared_with(shown.after(self._event_in_hand))
            self._event_in_hand = None
        self._drop_true_done(Exemption.DONE_LOST_TO_A_KILL)
        self._ended_work = []
        for record in self._records.values():
            record.tries = _Tries()

    def see_exit(self, status: int, last_agent: str, kept: str) -> None:
        """Judge the end of the night. `kept` is the text of the handoffs and decisions in the data folder."""
        world = self._world
        self._require(self._handoffs, kept, Breach.HANDOFF_LOST)
        self._require(self._decisions, kept, Breach.DECISION_LOST)
        if status in (Status.FAILING, Status.NO_SUBSCRIPTION):
            self.see_agent_given_up(last_agent)

        if status == Status.DONE:
            self._counts[Breach.FALSE_DONE] += world.steps_left > 0
        elif world.has_check and world.now >= world.deadline.at:
            self._drop_true_done(Exemption.DONE_UNCHECKED)
        else:
            self._drop_true_done(Breach.TRUE_DONE_DROPPED)

    def _drop_true_done(self, count: Breach | Exemption) -> None:
        self._counts[count] += self._has_true_done
        self._has_true_done = False

    def _require(self, texts: list[str], within: str, breach: Breach) -> None:
        """Count each text that is missing, once for the night."""
        missing = {text for text in texts if text not in within} - self._lost
        self._lost |= missing
        self._counts[breach] += len(missing)
