"""The journal's entries as sentences."""

from __future__ import annotations

import shlex

from tower.core import quota, text, times
from tower.core.json_fields import (
    Json,
    as_str,
    get_object,
)
from tower.project import journal
from tower.project.journal import JournalEntry


def sentence(entry: JournalEntry, last: JournalEntry | None) -> str | None:
    """None if it deserves no line. `last` is the session's last entry of the same kind."""
    at, event, facts = entry
    match event:
        case journal.RUN_STARTED:
            return _start(facts, at)
        case journal.SESSION_STARTED:
            return f"Session {facts['session']} started ({facts['agent']})"
        case journal.READING if not last or _tenths(last.facts) != _tenths(facts):
            figures = (
                f"{quota.label(window)} {used(facts, window, at)}"
                for window in quota.with_usual_windows(facts)
            )
            return "Usage: " + ", ".join(figures)
        case journal.WINDING_DOWN:
            return f"Winding down: {facts['why']}"
        case journal.REFUSED if not last or last.facts != facts:
            limit = facts["model"] or quota.LABELS.get(facts["limit"], "usage")
            return f"Wall: {facts['agent']} is at its {limit} limit"
        case journal.SESSION_ENDED:
            signal, changed = facts["signal"] or "no signal", text.plural(len(facts["files"]), "file")
            return f"Session {facts['session']} ended, {signal}, {changed} changed: {facts['why']}"
        case journal.WAIT_STARTED:
            until = times.moment(facts["until"]) or at
            return f"Waiting until {times.clock(until, at)} ({times.span(until - at)}): {facts['why']}"
        case journal.CHECKED:
            return "The check passed" if facts["passed"] else f"The check failed: {facts['failure'][-300:]}"
        case journal.COMMITTED if facts["failure"]:
            return f"The commit failed: {facts['failure'][-300:]}"
        case journal.COMMITTED if facts["commits"]:
            return f"Committed {', '.join(facts['commits'])}"
        case journal.REMARK:
            return as_str(facts["text"])
        case journal.RUN_ENDED:
            return f"{facts['outcome'].capitalize()}: {facts['why']}"
        case _:
            pass
    return None


def figure(reading: Json, window: str, now: float) -> quota.Figure | None:
    stored = get_object(reading, window)
    found = quota.figure(stored.get("used_percent"), stored.get("resets_at"))
    return found if found and (found.resets_at or now) >= now else None


def used(reading: Json, window: str, now: float) -> str:
    if not (found := figure(reading, window, now)):
        return "UNKNOWN"
    reset = f" (resets in {times.span(found.resets_at - now)})" if found.resets_at else ""
    return quota.percent_text(found.percent) + reset


def _start(facts: Json, at: float) -> str:
    verb, until = "Resuming" if facts["resumed"] else "Starting", times.moment(facts["deadline"])
    limit = f", for at most {times.span(until - at + 1)}" if until else ""
    given = "".join(f"; {name} gets {shlex.join(it)}" for name, it in facts["arguments"].items() if it)
    return f"{verb} in {facts['project']}{limit}{given}. Task: {text.one_line(facts['task'])}"


def _tenths(reading: Json) -> list[object]:
    windows = quota.with_usual_windows(reading)
    return [reading[window] and reading[window]["used_percent"] // 10 for window in windows]
