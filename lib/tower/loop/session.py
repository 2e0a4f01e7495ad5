"""One session: start the agent, follow it to its end, and take stock of what it left."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from dataclasses import asdict

from tower.clients.agent import Agent, Launch
from tower.core import events, loop_terms, quota, times
from tower.core.loop_terms import Terms
from tower.loop import prompt, watch
from tower.loop.night import Night
from tower.loop.tree import Change
from tower.loop.verdict import Result
from tower.loop.watch import Ending, Watch
from tower.project import handoff, journal, runs

_MOST_NAMED = 40
_MOST_JOURNALLED = 1000


def work(night: Night, agent: Agent) -> Result:
    run, options, key = night.run, night.options, secrets.token_hex(6)
    received, before = night.desk.lay_out(), night.tree.snapshot()
    run.sessions += 1
    night.enter(runs.WORKING)
    night.log(journal.SESSION_STARTED, session=run.sessions, agent=agent.name)
    _log_readings(night, agent)

    unlimited = options.levels._replace(five_hour=loop_terms.NEVER, seven_day=loop_terms.NEVER)
    terms = Terms(f"{agent.name}:{key}", options.levels if night.ledger.has_quota(agent) else unlimited)
    launch = agent.launch(terms, options.max_cost - night.tally.cost if options.max_cost else None)
    seen = Watch(terms.levels, options.idle_timeout, night.host.tick())
    ending = _follow(night, agent, launch, prompt.compose(run, agent, options, received, key), seen)

    signal, change = night.desk.signal(), night.tree.since(before)
    written = night.desk.settle(suspect=not signal and ending.kind in (watch.CRASH, watch.CUT, watch.IDLE))
    progress = any(change) or handoff.closed_any(received, night.desk.text())
    active = bool(seen.replies or written or progress or signal)
    if active:
        run.author, run.feedback = agent.title if written else run.author, ""
        if not written or (ending.kind != watch.CLEAN and not signal):
            account_for(night, f"session {run.sessions} ({agent.title})", ending.why, seen.last_words, change)
    night.log(
        journal.SESSION_ENDED,
        session=run.sessions,
        agent=agent.name,
        ending=ending.kind,
        why=ending.why,
        signal=signal,
        files=change.files[:_MOST_JOURNALLED],
        commits=change.commits,
        denials=[asdict(denial) for denial in seen.denials.values()],
        cost_usd=seen.cost,
    )
    return Result(ending, signal, active, progress, tuple(seen.denials.values()), seen.cost)


def _follow(night: Night, agent: Agent, launch: Launch, given: str, seen: Watch) -> Ending:
    with night.host.start(launch.argv, launch.env, night.run.project, given, night.place.processes) as client:

        def take(happened: Iterable[events.Event]) -> None:
            for event in happened:
                was_due, was_refused = seen.due, seen.refused
                seen.see(event, night.host.tick())
                if seen.halt:
                    client.stop(launch.stop_signal)
                if isinstance(event, events.Replied) and (seen.replies == 1 or was_refused) and not seen.halt:
                    night.ledger.served(agent, night.host.now())
                _record(night, agent, event)
                if seen.due and not was_due:
                    night.log(journal.WINDING_DOWN, why=seen.due.why)

        for line in client.lines():
            take(launch.reader.poll() if line is None else launch.reader.take(line))
            seen.wait(night.host.tick())
            if end := night.cut_short():
                seen.cut(Ending(watch.CUT, end.why.rstrip(".")))
            if seen.halt:
                client.stop(launch.stop_signal)
        take(launch.reader.poll())
        return seen.ending(client.status, client.errors)


def _record(night: Night, agent: Agent, event: events.Event) -> None:
    match event:
        case events.Replied(context, point) if context:
            night.log(journal.CONTEXT, tokens=context, point=point)
        case events.Called(tool, detail):
            night.log(journal.TOOL, tool=tool, detail=detail)
        case events.Returned():
            night.desk.keep()
        case events.Measured(figures):
            night.ledger.measured(agent, figures, night.host.now())
            _log_readings(night, agent)
        case events.Overdrawn(wall) if not night.options.allow_billing:
            _record(night, agent, wall)
        case events.Refused(limit, resets_at, model):
            night.ledger.refused(agent, event, night.host.now())
            night.log(journal.REFUSED, agent=agent.name, limit=limit, model=model, resets_at=_iso(resets_at))


def _log_readings(night: Night, agent: Agent) -> None:
    now = night.host.now()
    readings = quota.current(night.ledger.readings(agent), now)
    windows = {
        name: {"used_percent": it.percent, "resets_at": _iso(it.resets_at)} for name, it in readings.items()
    }
    night.log(journal.READING, agent=agent.name, **{name: windows.get(name) for name in quota.WINDOWS})


def _iso(at: float | None) -> str | None:
    return times.iso(at) if at else None


def account_for(night: Night, session: str, why: str, last_words: str, change: Change) -> None:
    """Add to the handoff what the loop knows of a session that left none, or may have gone on past it."""
    status = (
        [f"{letters} {name}" for name, letters in night.tree.dirty().items()] if night.tree.in_git() else []
    )
    facts = [
        f"The handoff may lack this session's work. How it ended: {why}.",
        f"Its last message: {last_words}" if last_words else "",
        *_listed("Files that it touched, which may be unfinished:", change.files),
        *_listed("Its commits:", change.commits),
        *_listed("git status:", status),
    ]
    night.desk.add(session, facts)


def _listed(title: str, items: list[str]) -> list[str]:
    more = [f"and {len(items) - _MOST_NAMED:,} more"] if len(items) > _MOST_NAMED else []
    return [title, *(f"  {item}" for item in (*items[:_MOST_NAMED], *more))] if items else []
