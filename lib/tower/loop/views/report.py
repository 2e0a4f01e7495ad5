"""The report as one screen."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from tower.core import text, times
from tower.project import folder, handoff, runs
from tower.project.report import Report, Session

_COLOURS = {
    runs.DONE: "green",
    runs.WORKING: "cyan",
    runs.WAITING: "cyan",
    runs.BLOCKED: "yellow",
    runs.STOPPED: "yellow",
}
_MOST_SESSIONS, _MOST_ITEMS, _MOST_COMMITS, _MOST_FILES, _MOST_NOTES = 10, 10, 5, 12, 3


def lines(report: Report, now: float) -> Iterator[Text]:
    outcome = (report.outcome.upper(), f"bold {_COLOURS.get(report.outcome, 'red')}")
    yield Text.assemble(outcome, "  ", text.one_line(report.why, 1000))
    yield Text(f"Task: {text.one_line(report.task)}")
    worked, waited = times.span(report.worked_seconds), times.span(report.waited_seconds)
    yield Text(f"Worked {worked} in {text.plural(len(report.sessions), 'session')}, waited {waited}.")
    yield from _section("Sessions", [_session(it, now) for it in report.sessions], -_MOST_SESSIONS)
    yield from _section(f"Commits ({len(report.commits)})", report.commits, -_MOST_COMMITS)
    more = f" and {len(report.files) - _MOST_FILES:,} more" if len(report.files) > _MOST_FILES else ""
    changed = [", ".join(report.files[:_MOST_FILES]) + more] if report.files else []
    yield from _section(f"Files changed ({len(report.files):,})", changed)
    counts = ", ".join(f"{count} {state}" for state, count in handoff.counts(report.checklist).items())
    items = sorted(report.checklist, key=lambda item: item.state == handoff.CLOSED)
    yield from _section(
        f"Checklist: {counts}", [f"[{handoff.BOXES[it.state]}] {it.text}" for it in items], _MOST_ITEMS
    )
    unasked = (
        [f"None is under `## Blocked`; read {folder.HANDOFF}."] if report.outcome == runs.BLOCKED else []
    )
    yield from _section("Questions for you", report.questions.splitlines() or unasked, 20)
    yield from _section("Your notes", [text.one_line(note) for note in report.notes], -_MOST_NOTES)
    allow = [f"To allow that, end the command with: {report.allow_with}"] if report.allow_with else []
    yield from _section("Denied", [*(denial.what for denial in report.denials), *allow], 40)
    yield from _section("To carry on", [report.carry_on] if report.carry_on else [])


def _session(session: Session, now: float) -> str:
    length = times.span((session.ended_at or now) - session.started_at)
    said = {None: session.signal, True: "DONE, checked", False: "DONE, check failed"}[session.check_passed]
    how = "" if session.ending == "clean" else session.why or "running"
    outcome = "; ".join(filter(None, (said, text.one_line(how, 100)))) or "no signal"
    files = text.plural(len(session.files), "file")
    began = times.clock(session.started_at, now)
    return f"{session.number:>2}  {began}  {session.agent:<6} {length:>6} {files:>9}  {outcome}"


def _section(title: str, rows: list[str], most: int = 1) -> Iterator[Text]:
    """With a negative `most`, it is the last rows that are shown."""
    if not rows:
        return
    yield Text()
    yield Text(title, "bold")
    hidden = len(rows) - abs(most)
    if most < 0 < hidden:
        yield Text(f"  {hidden:,} earlier: see `tower report --json`", "dim")
    for row in rows[most:] if most < 0 else rows[:most]:
        yield Text("  " + text.printable(text.ends(row, 2000)).replace("\n", " "))
    if most > 0 < hidden:
        yield Text(f"  {hidden:,} more: see `tower report --json`", "dim")
