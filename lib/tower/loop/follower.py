"""Running a session's client, and acting on each event as it comes."""

from __future__ import annotations

from collections.abc import Iterable

from tower.clients.agent import Agent
from tower.core import events, quota, times
from tower.core.loop_terms import NEVER, Terms
from tower.loop import tracker
from tower.loop.child import Running
from tower.loop.context import LoopContext
from tower.loop.tracker import SessionEnd, SessionTracker
from tower.project import journal


class Follower:
    def __init__(self, night: LoopContext, agent: Agent, key: str) -> None:
        self._night, self._agent = night, agent
        options, levels = night.options, night.options.levels
        if not night.ledger.has_quota(agent):
            levels = levels._replace(five_hour=NEVER, seven_day=NEVER)
        budget = options.max_cost - night.tally.cost if options.max_cost else None
        self._launch = agent.launch(Terms(f"{agent.name}:{key}", levels), budget)
        self.seen = SessionTracker(levels, options.idle_timeout, night.host.tick(), agent.model)
        self._last_refusal: events.Refused | None = None
        self._signalled = self.went_past_signal = False

    def follow(self, prompt: str) -> SessionEnd:
        night, launch = self._night, self._launch
        self._log_readings()
        record = night.place.processes
        try:
            with night.host.start(launch.argv, launch.env, night.run.project, prompt, record) as client:
                for line in client.lines():
                    self._take(client, launch.reader.poll() if line is None else launch.reader.take(line))
                self._take(client, launch.reader.poll())
                ending = self.seen.ending(client.status, client.errors)
        except OSError as error:  # The client can be missing for a moment, while it is updated.
            if error.filename != launch.argv[0]:
                raise
            return SessionEnd(tracker.FAULT, f"`{error.filename}` could not be run: {error.strerror}")
        if ending.kind == tracker.WALL and self._last_refusal:
            night.ledger.refused(self._agent, self._last_refusal, night.host.now(), ended_session=True)
        return ending

    def _take(self, client: Running, happened: Iterable[events.Event]) -> None:
        night, seen = self._night, self.seen
        for event in happened:
            was_due, in_doubt = seen.due, seen.refused or not seen.replies
            if isinstance(event, events.Overdrawn) and not self._can_be_waited_out(event.wall):
                event = events.Billed("extra usage, with no reset to wait for")
            seen.see(event, night.host.tick())
            if seen.halt:  # Before anything is written: the next request may cost money.
                client.stop(self._launch.stop_signal)
            elif in_doubt and isinstance(event, events.Replied):
                night.ledger.served(self._agent, night.host.now())
            self._record(event)
            if seen.due and not was_due and seen.replies:
                night.log(journal.WINDING_DOWN, why=seen.due.why)
        if client.status is None:
            seen.wait(night.host.tick())
            if end := night.cut_short():
                seen.cut(SessionEnd(tracker.CUT, end.why.rstrip(".")))
        if seen.halt:
            client.stop(self._launch.stop_signal)

    def _can_be_waited_out(self, wall: events.Refused) -> bool:
        return (wall.resets_at or 0) + self._night.options.reset_margin > self._night.host.now()

    def _record(self, event: events.Event) -> None:
        night = self._night
        match event:
            case events.Started(model):
                night.ledger.started(self._agent, model, night.host.now())
            case events.Replied(context, point) if context:
                night.log(journal.CONTEXT, tokens=context, point=point)
            case events.Called(tool, detail):
                self.went_past_signal = self._signalled
                night.log(journal.TOOL, tool=tool, detail=detail)
            case events.Returned():
                night.desk.keep()
                if night.desk.signal_is_new():
                    self._signalled, self.went_past_signal = True, False
            case events.Measured(figures, age):
                night.ledger.measured(self._agent, figures, night.host.now() - age)
                self._log_readings()
            case events.Overdrawn(wall) if not night.options.allow_billing:
                self._refused(wall)
            case events.Refused():
                self._refused(event)
            case _:
                pass

    def _refused(self, wall: events.Refused) -> None:
        self._last_refusal = wall
        self._night.ledger.refused(self._agent, wall, self._night.host.now())
        facts = {"limit": wall.limit, "model": wall.model, "resets_at": _iso(wall.resets_at)}
        self._night.log(journal.REFUSED, agent=self._agent.name, **facts)

    def _log_readings(self) -> None:
        readings = quota.current(self._night.ledger.readings(self._agent), self._night.host.now())
        known = {
            name: {"used_percent": it.percent, "resets_at": _iso(it.resets_at)}
            for name, it in readings.items()
        }
        self._night.log(journal.READING, agent=self._agent.name, **dict.fromkeys(quota.WINDOWS) | known)


def _iso(at: float | None) -> str | None:
    return times.iso(at) if at else None
