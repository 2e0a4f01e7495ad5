"""One session: start the agent, follow it to its end, and take stock of what it left."""

from __future__ import annotations

import secrets
from dataclasses import asdict

from tower.clients.agent import Agent
from tower.loop import prompt, tracker
from tower.loop.context import LoopContext
from tower.loop.follower import Follower
from tower.loop.outcome import Result
from tower.loop.repository import Change
from tower.project import handoff, journal, runs

_NOT_UNDERSTOOD = "The last session's signal did not count: it has to be one word, alone on its line."
_MOST_NAMED = 40
_MOST_JOURNALLED = 1000


def work(night: LoopContext, agent: Agent) -> Result:
    run, key = night.run, secrets.token_hex(6)
    received, before = night.desk.lay_out(), night.tree.snapshot()
    run.sessions += 1
    night.enter(runs.WORKING)
    night.log(journal.SESSION_STARTED, session=run.sessions, agent=agent.name)

    follower = Follower(night, agent, key)
    ending, seen = follower.follow(prompt.compose(run, agent, night.options, received, key)), follower.seen

    # A session that worked on after its signal, and was then cut off, may have changed its mind.
    wrote = night.desk.signal() if seen.completed or not follower.went_past_signal else ""
    signal, change = handoff.signal(wrote), night.tree.since(before)
    written = night.desk.settle(
        suspect=not signal and ending.kind in (tracker.CRASH, tracker.CUT, tracker.IDLE)
    )
    progress = any(change) or handoff.closed_any(received, night.desk.text())
    active = bool(seen.replies or written or progress or signal)
    if written:
        run.author = agent.title
    if seen.completed or signal:
        run.feedback = _NOT_UNDERSTOOD if wrote.strip() and not signal else ""
    if active and not (written and (seen.completed or signal)):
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
    open_items = handoff.counts(handoff.checklist(night.desk.text()))[handoff.OPEN]
    return Result(ending, signal, active, progress, tuple(seen.denials.values()), seen.cost, open_items)


def account_for(night: LoopContext, session: str, why: str, last_words: str, change: Change) -> None:
    """Add to the handoff what the loop knows of a session that left none, or may have gone on past it."""
    dirty = night.tree.dirty() if night.tree.in_git() else {}
    facts = [
        f"The handoff may lack this session's work. How it ended: {why}.",
        f"Its last message: {last_words}" if last_words else "",
        *_listed("Files that it touched, which may be unfinished:", change.files),
        *_listed("Its commits:", change.commits),
        *_listed("git status:", [f"{letters} {name}" for name, letters in dirty.items()]),
    ]
    night.desk.add(session, facts)


def _listed(title: str, items: list[str]) -> list[str]:
    more = [f"and {len(items) - _MOST_NAMED:,} more"] if len(items) > _MOST_NAMED else []
    return [title, *(f"  {item}" for item in (*items[:_MOST_NAMED], *more))] if items else []
