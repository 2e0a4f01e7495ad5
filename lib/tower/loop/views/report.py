"""The report as one screen. What does not fit is left to `tower report --json`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from rich.text import Text

from tower.core import quota, text, times
from tower.loop import budget
from tower.loop.views import sentences
from tower.project import folder, handoff
from tower.project.handoff import ItemState, Signal
from tower.project.journal import Ending
from tower.project.report import Points, Report, Session, Undone
from tower.project.runs import RunState

_MOST_CAUTIONS = 8
_MOST_SESSIONS = 10
_MOST_COMMITS = 5
_MOST_FILES = 12
_MOST_ITEMS = 10
_MOST_QUESTION_LINES = 20
_MOST_NOTES = 3
_MOST_DENIALS = 40
_LONGEST_ROW = 2000


def lines(report: Report, now: float) -> Iterator[Text]:
    """Yield the report's lines, from the outcome down to the command that carries on."""
    outcome = Text(report.outcome.upper(), f"bold {colour(report.outcome)}")
    yield Text.assemble(outcome, "  ", text.one_line(report.why, 1000))
    for caution in report.cautions[-_MOST_CAUTIONS:]:
        yield Text(text.one_line(caution, 1000), "yellow")
    yield Text(f"Task: {text.one_line(report.task)}")
    worked = times.span(report.worked_seconds)
    waited = times.span(report.waited_seconds)
    yield Text(f"Worked {worked} in {text.plural(len(report.sessions), 'session')}, waited {waited}.")
    for line in receipt(report):
        yield Text(text.one_line(line, _LONGEST_ROW))

    yield from _section("Changes to protected files, undone", _undone_rows(report.protected))
    sessions = _session_rows(report.sessions, now)
    yield from _section("Sessions", _last_rows(sessions, _MOST_SESSIONS))
    yield from _section(f"Commits ({len(report.commits)})", _last_rows(report.commits, _MOST_COMMITS))
    yield from _section(f"Files changed ({len(report.files):,})", _file_rows(report.files))
    yield from _checklist(report.checklist)
    yield from _section("Questions for you", _first_rows(_questions(report), _MOST_QUESTION_LINES))
    notes = [text.one_line(note) for note in report.notes]
    yield from _section("Your notes", _last_rows(notes, _MOST_NOTES))
    yield from _section("Denied", _denial_rows(report))
    if report.worktree_commands:
        title = f"The work is on the branch {report.branch}, in {report.worktree}"
        rows = [
            _command_row(f"To {verb + ':':7} {command}") for verb, command in report.worktree_commands.items()
        ]
        yield from _section(text.one_line(title, _LONGEST_ROW), rows)
    if report.carry_on:
        yield from _section("To carry on", [_command_row(report.carry_on)])


def receipt(report: Report) -> list[str]:
    """Return what the run used of each account, and whether others had a part in that."""
    receipts = []
    for agent, used in report.used_by_agent.items():
        if used:
            is_whole = all(session.used for session in report.sessions if session.agent == agent)
            amounts = [
                f"{budget.points(points)} of the {quota.label(window)} window"
                for window, points in used.items()
                if points is not None
            ]
            receipts.append(f"{agent} used {'' if is_whole else 'at least '}{', '.join(amounts)}.")
    if not receipts:
        return []
    shared = [str(session.number) for session in report.sessions if session.shared]
    if shared:
        during = f"{'sessions' if shared[1:] else 'session'} {', '.join(shared)}"
        return [*receipts, f"Other sessions used the account too, during {during}. The points include them."]
    return [*receipts, "The points are the account's, so they include any other use in that time."]


def colour(state: RunState) -> str:
    match state:
        case RunState.DONE:
            return "green"
        case RunState.WORKING | RunState.WAITING:
            return "cyan"
        case RunState.BLOCKED | RunState.STOPPED:
            return "yellow"
        case RunState.STUCK | RunState.FAILED | RunState.DIED:
            return "red"


def _session_rows(sessions: list[Session], now: float) -> list[str]:
    width = max((len(sentences.agent_name(session.agent, session.model)) for session in sessions), default=0)
    return [_session_row(session, width, now) for session in sessions]


def _session_row(session: Session, agent_width: int, now: float) -> str:
    agent = sentences.agent_name(session.agent, session.model).ljust(agent_width)
    began = times.clock(session.started_at, now)
    length = times.span((session.ended_at or now) - session.started_at)
    files = text.plural(len(session.files), "file")
    row = f"{session.number:>2}  {began}  {agent} {length:>6} {files:>9}  {_summary(session)}"
    if session.remark:
        row += f': "{text.one_line(session.remark, 100)}"'
    if session.used:
        row += f"  ({_rises(session.used)})"
    return row


def _rises(used: Points) -> str:
    """Return `5-hour +12, weekly +1`."""
    known = {window: points for window, points in used.items() if points is not None}
    return ", ".join(f"{quota.label(window)} +{points:g}" for window, points in known.items())


def _summary(session: Session) -> str:
    """Return how a session ended, and what it said, as one phrase."""
    if session.ending is None:
        return "Running"
    if session.ending is Ending.CLEAN:
        return _what_it_said(session) or "Ended without a signal"
    why = text.one_line(session.why, 100).removeprefix("it ")
    why = why[:1].upper() + why[1:]
    if session.signal is Signal.CONTINUE and session.ending is Ending.REFUSED:
        return f"{why}, after writing its handoff"
    if session.signal:
        return f"{_what_it_said(session)}. {why}"
    return why


def _what_it_said(session: Session) -> str:
    match session.signal:
        case Signal.DONE if session.check_passed is None:
            return "DONE"
        case Signal.DONE:
            return "DONE, checked" if session.check_passed else "DONE, but the check failed"
        case Signal.CONTINUE:
            return "Handed off"
        case Signal.BLOCKED:
            return "BLOCKED"
        case None:
            return ""


def _undone_rows(changes: list[Undone]) -> list[Text]:
    if not changes:
        return []
    rows = [f"{undone.path} ({undone.change}, session {undone.session})" for undone in changes]
    kept_in = os.path.commonpath([undone.kept_in for undone in changes])
    return [*_first_rows(rows, _MOST_ITEMS), _row(f"The agent's versions are in {kept_in}")]


def _file_rows(files: list[str]) -> list[Text]:
    if not files:
        return []
    names = ", ".join(files[:_MOST_FILES])
    if len(files) > _MOST_FILES:
        names += f" and {len(files) - _MOST_FILES:,} more"
    return [_row(names)]


def _checklist(items: list[handoff.Item]) -> Iterator[Text]:
    counts = ", ".join(f"{count} {state}" for state, count in handoff.counts(items).items())
    closed_last = sorted(items, key=lambda item: item.state is ItemState.CLOSED)
    rows = [f"[{handoff.BOXES[item.state]}] {item.text}" for item in closed_last]
    return _section(f"Checklist: {counts}", _first_rows(rows, _MOST_ITEMS))


def _questions(report: Report) -> list[str]:
    if report.outcome is RunState.BLOCKED and not report.questions:
        path = os.path.join(report.worktree or "", folder.HANDOFF)
        return [f"The agent put no question under `## Blocked`. Read {path}."]
    return report.questions.splitlines()


def _denial_rows(report: Report) -> list[Text]:
    described = [f"{denial.what}  ({denial.why})" if denial.why else denial.what for denial in report.denials]
    rows = _first_rows(described, _MOST_DENIALS)
    if report.allow_with:
        which = "that" if all(denial.remedy for denial in report.denials) else "what a rule can allow"
        rows.append(_command_row(f"To allow {which}, end the command with: {report.allow_with}"))
    return rows


def _command_row(command: str) -> Text:
    """Return a row that is never shortened, since it is there to be pasted."""
    return Text("  " + text.printable(command).replace("\n", " "))


def _section(title: str, rows: list[Text]) -> Iterator[Text]:
    if rows:
        yield Text()
        yield Text(title, "bold")
        yield from rows


def _first_rows(rows: list[str], most: int) -> list[Text]:
    shown = [_row(row) for row in rows[:most]]
    if len(rows) > most:
        shown.append(Text(f"  {len(rows) - most:,} more: see `tower report --json`", "dim"))
    return shown


def _last_rows(rows: list[str], most: int) -> list[Text]:
    shown = [_row(row) for row in rows[-most:]]
    if len(rows) > most:
        shown.insert(0, Text(f"  {len(rows) - most:,} earlier: see `tower report --json`", "dim"))
    return shown


def _row(content: str) -> Text:
    return Text("  " + text.printable(text.shorten(content, _LONGEST_ROW)).replace("\n", " "))
