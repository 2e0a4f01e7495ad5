"""Whether the night goes on, and if not, why. Pure."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace
from typing import NamedTuple

from tower.core import events, text, times
from tower.core.errors import Status
from tower.loop import tracker
from tower.loop.gate import Hold
from tower.loop.options import Options
from tower.project import handoff, runs

_NOT_ITS_FAULT = (*tracker.WAITED_OUT, tracker.CUT, tracker.LOGIN, tracker.BUDGET)
_CENT = 0.01


class RunOutcome(NamedTuple):
    outcome: str  # One of the states in `runs`.
    why: str
    status: int
    flags: str = ""  # What to add to `tower loop` to carry on.


@dataclass(frozen=True)
class Result:
    """What came of a session."""

    ending: tracker.SessionEnd
    signal: str | None
    active: bool  # It got past its first request.
    progress: bool
    denials: tuple[events.Denied, ...] = ()
    cost: float | None = None
    open_items: int = 0
    accepted: bool = True  # The check and the commit, where they were due, passed.


@dataclass(frozen=True)
class Tally:
    """Since the loop was last started."""

    sessions: int = 0
    stalled: int = 0
    cost: float = 0
    cost_unknown: bool = False
    troubled_since: float | None = None
    denied: frozenset[str] = frozenset()  # In the last session.


def after(tally: Tally, result: Result, options: Options, now: float) -> tuple[Tally, RunOutcome | None]:
    kind, why = result.ending
    stalling = not result.progress and kind not in _NOT_ITS_FAULT
    again = [it.remedy for it in result.denials if it.remedy in tally.denied]
    troubled = kind in tracker.WAITED_OUT and not result.progress
    tally = replace(
        tally,
        sessions=tally.sessions + (result.active or kind not in _NOT_ITS_FAULT),
        stalled=0 if result.progress else tally.stalled + stalling,
        cost=tally.cost + (result.cost or 0),
        cost_unknown=tally.cost_unknown or (result.active and result.cost is None),
        troubled_since=(tally.troubled_since or now) if troubled else None,
        denied=frozenset(it.remedy for it in result.denials),
    )
    if kind == tracker.BILLED:
        return tally, would_bill("The client", why)
    if result.signal == handoff.DONE and result.accepted:
        checked = f", and `{text.one_line(options.check)}` passed" if options.check else ""
        left = f" Its checklist still has {text.plural(result.open_items, 'open item')}." * bool(
            result.open_items
        )
        return tally, RunOutcome(runs.DONE, f"The agent said DONE{checked}.{left}", Status.DONE)
    if result.signal == handoff.BLOCKED:
        return tally, RunOutcome(
            runs.BLOCKED, "The agent needs an answer from you.", Status.BLOCKED, "--note 'your answer'"
        )
    if kind == tracker.BUDGET:
        return tally, _spent(tally) if options.max_cost else _capped(why)
    if stalling and again:
        kept = shlex.join(options.client_arguments.get(options.agents[0], []))
        flags = " ".join(filter(None, ("--", kept, again[0]))) if len(options.agents) == 1 else ""
        return tally, RunOutcome(
            runs.STUCK, f"It was denied again, and got nowhere. It needs {again[0]}", Status.FAILING, flags
        )
    if tally.stalled >= options.stuck_after:
        return tally, _stuck(tally.stalled, result)
    return tally, None


def _stuck(sessions: int, last: Result) -> RunOutcome:
    why = f"{text.plural(sessions, 'session')} in a row changed no file and closed no item."
    if last.ending.kind in (tracker.CRASH, tracker.IDLE):
        return RunOutcome(runs.FAILED, f"{why} In the last, {last.ending.why}", Status.FAILING)
    return RunOutcome(
        runs.STUCK, why if last.accepted else f"{why} The check or the commit still fails.", Status.FAILING
    )


def at_cap(tally: Tally, options: Options) -> RunOutcome | None:
    if options.max_sessions and tally.sessions >= options.max_sessions:
        return _capped(f"--max-sessions {options.max_sessions} was reached.")
    if options.max_cost and tally.cost_unknown:
        return _capped("A session ended without reporting its cost, so --max-cost cannot be kept to.")
    if options.max_cost and options.max_cost - tally.cost < min(_CENT, options.max_cost):
        return _spent(tally)
    return None


def before_wait(
    hold: Hold, tally: Tally, options: Options, deadline: tuple[float, str], now: float
) -> RunOutcome | None:
    """A wait that cannot be seen through is not begun."""
    limit, date = f"--max-wait {times.span(options.max_wait)}", times.date(hold.until)
    if hold.backoff and hold.until - (tally.troubled_since or now) > options.max_wait:
        return _capped(f"The API has kept failing, and another try would be past {limit}.")
    if hold.until - now > options.max_wait:
        recheck = "Carry on then, or now with a longer one, or with --recheck if your plan has changed."
        return _capped(f"{hold.why}. The wait, until {date}, is longer than {limit}. {recheck}")
    if hold.until >= deadline[0]:
        return _capped(f"{hold.why}. The wait, until {date}, would pass {deadline[1]}.")
    return None


def would_bill(who: str, source: str) -> RunOutcome:
    return RunOutcome(runs.STOPPED, f"{who} would be billed through {source}.", Status.NO_SUBSCRIPTION)


def _spent(tally: Tally) -> RunOutcome:
    return _capped(f"--max-cost was reached: the client reports ${tally.cost:.2f}.")


def _capped(why: str) -> RunOutcome:
    return RunOutcome(runs.STOPPED, why, Status.CAPPED)
