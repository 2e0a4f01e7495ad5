"""The account of a run, put together from its record, its journal and its handoff."""

from __future__ import annotations

import shlex
from dataclasses import asdict, dataclass, field

from tower.core import times
from tower.core.json_fields import (
    Json,
    as_str,
    get_count,
    get_list,
    get_number,
    get_object,
    get_objects,
    get_str,
)
from tower.project import handoff, journal, runs
from tower.project.runs import Run, RunStore

VERSION = 1


@dataclass
class Session:
    number: int
    agent: str
    started_at: float
    ended_at: float | None = None  # None while it runs.
    ending: str | None = None
    why: str = ""
    signal: str | None = None
    check_passed: bool | None = None
    cost_usd: float | None = None
    files: list[str] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)


@dataclass
class Wait:
    started_at: float
    until: float | None
    why: str
    ended_at: float | None = None


@dataclass
class Denial:
    what: str
    remedy: str
    agent: str


@dataclass
class Report:
    project: str
    task: str
    outcome: str  # One of the states in `runs`.
    why: str = ""
    exit_status: int | None = None
    started_at: float | None = None
    ended_at: float | None = None
    worked_seconds: int = 0
    waited_seconds: int = 0
    sessions: list[Session] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    denials: list[Denial] = field(default_factory=list)
    allow_with: str | None = None  # The client's arguments, with those added that the denials call for.
    notes: list[str] = field(default_factory=list)
    checklist: list[handoff.Item] = field(default_factory=list)
    questions: str = ""
    carry_on: str | None = None

    def document(self) -> Json:
        return {"version": VERSION, **asdict(self), "checklist": [it._asdict() for it in self.checklist]}


def of(place: RunStore, run: Run, now: float) -> Report:
    text = place.handoff(run.project)
    report = Report(run.project, run.task, place.state(run))
    report.checklist, report.questions = handoff.checklist(text), handoff.questions(text)
    last = now
    for entry in journal.read(place.journal):
        if entry.event == journal.RUN_STARTED:
            _close(report, last)
        _take(report, entry)
        last = entry.at
    if report.outcome in (runs.WORKING, runs.WAITING, runs.DONE):
        report.carry_on = None
    if report.outcome == runs.DIED:
        _close(report, last)
        report.why = f"The loop was killed, or the machine went down, after {times.clock(last, now)}."
    elif report.outcome == runs.WAITING and report.waits:
        report.why = report.waits[-1].why
    report.worked_seconds = round(sum((it.ended_at or now) - it.started_at for it in report.sessions))
    report.waited_seconds = round(sum((it.ended_at or now) - it.started_at for it in report.waits))
    report.commits = [commit for session in report.sessions for commit in session.commits]
    report.files = sorted({name for session in report.sessions for name in session.files})
    report.notes, report.allow_with = run.notes, _allow_with(run, report.denials)
    return report


def _allow_with(run: Run, denials: list[Denial]) -> str | None:
    """New arguments replace the stored ones, so those have to be given again."""
    stored = get_object(run.flags, "client_arguments")
    given = {denial.agent: shlex.join(map(str, get_list(stored, denial.agent))) for denial in denials}
    wanted = [it.remedy for it in denials if it.remedy not in given[it.agent]]
    return " ".join(filter(None, ("--", *given.values(), *wanted))) if wanted else None


def _take(report: Report, entry: journal.JournalEntry) -> None:
    at, event, facts = entry
    why = get_str(facts, "why")
    if event == journal.RUN_STARTED:
        report.started_at = report.started_at or at
        report.why, report.exit_status, report.ended_at = "", None, None
        report.carry_on = get_str(facts, "carry_on")
    elif event == journal.RUN_ENDED:
        _close(report, at)
        report.why, report.exit_status, report.ended_at = why, get_count(facts, "exit_status"), at
        report.carry_on = get_str(facts, "carry_on")
    elif event == journal.WAIT_STARTED:
        report.waits.append(Wait(at, times.moment(facts.get("until")), why))
    elif event == journal.WAIT_ENDED:
        _close(report, at)
    elif event == journal.SESSION_STARTED:
        report.sessions.append(Session(get_count(facts, "session"), get_str(facts, "agent"), at))
    elif report.sessions:
        _take_into(report.sessions[-1], report.denials, entry)


def _take_into(session: Session, denials: list[Denial], entry: journal.JournalEntry) -> None:
    at, event, facts = entry
    session.commits += map(as_str, get_list(facts, "commits"))
    if event == journal.CHECKED:
        session.check_passed = facts.get("passed") is True
    elif event == journal.SESSION_ENDED:
        session.ended_at, session.ending = at, get_str(facts, "ending")
        session.why, session.signal = (
            get_str(facts, "why"),
            get_str(facts, "signal") or None,
        )
        session.cost_usd = get_number(facts, "cost_usd")
        session.files = [as_str(name) for name in get_list(facts, "files")]
        for denied in get_objects(facts, "denials"):
            denial = Denial(get_str(denied, "what"), get_str(denied, "remedy"), session.agent)
            if all(denial.remedy != known.remedy for known in denials):
                denials.append(denial)


def _close(report: Report, at: float) -> None:
    """End what is still open. A session is only left so by a loop that died or failed."""
    if report.waits and report.waits[-1].ended_at is None:
        report.waits[-1].ended_at = at
    if report.sessions and (session := report.sessions[-1]).ended_at is None:
        session.ended_at, session.ending, session.why = at, runs.DIED, "the loop ended first"
