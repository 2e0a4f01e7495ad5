"""The night: work while there is room, wait when there is none, and end for a reason that can be given."""

from __future__ import annotations

import errno
import shutil
from dataclasses import replace

from tower.clients.agent import Agent
from tower.core import times
from tower.core.errors import Status
from tower.loop import commands, gate, outcome, session, tracker
from tower.loop.context import LoopContext
from tower.loop.outcome import Result, RunOutcome
from tower.project import handoff, journal, runs

_FLOOR = 0.5  # Seconds from one session's start to the next, so that a client that fails at once cannot spin.
_LEAST_FREE = 2**20


def supervise(night: LoopContext) -> RunOutcome:
    while True:
        if end := night.cut_short() or night.asked_to_stop() or outcome.at_cap(night.tally, night.options):
            return end
        for agent in night.agents:
            night.ledger.catch_up(agent)
        choice = _choose(night)
        end = _wait(night, choice) if isinstance(choice, gate.Hold) else _work(night, night.agents[choice])
        if end:
            return end


def _choose(night: LoopContext) -> int | gate.Hold:
    now = night.host.now()
    for agent in night.agents:
        night.ledger.follow_login(agent)
    standings = [night.ledger.standing(agent, now) for agent in night.agents]
    return gate.choose(standings, night.options.levels, night.options.reset_margin, now)


def _wait(night: LoopContext, hold: gate.Hold) -> RunOutcome | None:
    """Until the hold ends or changes: another terminal may see the window reset early."""
    now = night.host.now()
    if end := outcome.before_wait(hold, night.tally, night.options, night.deadline, now):
        return end
    night.enter(runs.WAITING, hold.until)
    night.log(journal.WAIT_STARTED, until=times.iso(hold.until), why=hold.why)
    if hold.until - now > gate.LONGEST_BACKOFF:
        message = f"{hold.why}; waiting until {times.clock(hold.until, now)}."
        commands.notify(night, "wait", message, until=times.iso(hold.until))
    while _choose(night) == hold and not (night.cut_short() or night.asked_to_stop()):
        night.host.nap(hold.until - night.host.now())
    night.log(journal.WAIT_ENDED)
    if not hold.backoff:
        night.tally = replace(night.tally, troubled_since=None)
    return None


def _work(night: LoopContext, agent: Agent) -> RunOutcome | None:
    if not night.options.allow_billing and (source := agent.billing()):
        return outcome.would_bill(agent.title, source)
    for folder in (night.run.project, night.place.path):
        if shutil.disk_usage(folder).free < _LEAST_FREE:
            raise OSError(errno.ENOSPC, "No space left on device", folder)
    began = night.host.tick()
    result = session.work(night, agent)
    result = replace(result, accepted=_accept(night, agent, result))
    night.tally, end = outcome.after(night.tally, result, night.options, night.host.now())
    while night.host.tick() < began + _FLOOR:
        night.host.nap(began + _FLOOR - night.host.tick())
    return _reckon_with(night, agent, result, end)


def _accept(night: LoopContext, agent: Agent, result: Result) -> bool:
    """Commit and check, where they are due. True if nothing stands against a DONE."""
    to_commit = night.options.commit and result.active
    to_check = night.options.check and result.signal == handoff.DONE
    committed = not to_commit or (not night.interruption() and commands.commit(night, agent.title))
    return (not to_check or (not night.cut_short() and commands.check(night))) and committed


def _reckon_with(
    night: LoopContext, agent: Agent, result: Result, end: RunOutcome | None
) -> RunOutcome | None:
    """What the session's end means for its agent. One that cannot work leaves the night to the others."""
    kind, why = result.ending
    if result.progress or kind not in tracker.WAITED_OUT:
        night.ledger.recovered(agent)
    if kind in tracker.WAITED_OUT:  # Even at a wall, whose reset may be missing or, by this clock, past.
        night.ledger.back_off(agent, night.host.now())
    if kind == tracker.LOGIN and not end:
        end = RunOutcome(runs.STOPPED, f"{agent.title} is not logged in: {why}", Status.NO_SUBSCRIPTION)
    if end and (end.outcome == runs.FAILED or end.status == Status.NO_SUBSCRIPTION) and len(night.agents) > 1:
        night.agents.remove(agent)
        night.tally = replace(night.tally, stalled=0)
        night.log(journal.REMARK, text=f"{agent.title} is left out from here on. {end.why}")
        return None
    return end
