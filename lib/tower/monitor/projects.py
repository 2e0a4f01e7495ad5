"""Where each project's loop stands. The list reads no journal, since one can be very long."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import asdict, dataclass

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from tower.core import text, times
from tower.core.errors import TowerError, describe
from tower.core.json_fields import Json
from tower.monitor.formatting import short_path
from tower.project import handoff, report, runs
from tower.project.runs import RunStore

VERSION = 1
UNREADABLE = "unreadable"

_COLOURS = {  # In the order of the summary.
    runs.WORKING: "cyan",
    runs.WAITING: "yellow",
    runs.BLOCKED: "dark_orange",
    runs.STUCK: "red",
    runs.FAILED: "red",
    runs.DIED: "red",
    runs.STOPPED: "",
    runs.DONE: "green",
    UNREADABLE: "red",
}
_ROOM = 58  # The columns that all but the state need side by side, with a name of 16.
_GAP = "  "  # Between columns. Rich's own padding doubles the time that a long table takes to draw.


@dataclass
class Standing:
    """What cannot be read stays None, and `problem` says why."""

    id: str
    name: str
    state: str = UNREADABLE
    path: str | None = None
    task: str | None = None
    waiting_until: int | None = None
    last_activity: int | None = None
    sessions: int | None = None
    checklist: dict[str, int] | None = None
    problem: str | None = None


def listing() -> Json:
    """Running loops first, then the latest."""
    found = sorted(
        map(_standing, runs.stores()),
        key=lambda it: (it.state not in (runs.WORKING, runs.WAITING), -(it.last_activity or 0)),
    )
    totals = {box: sum(it.checklist[box] for it in found if it.checklist) for box in handoff.BOXES}
    states = Counter(it.state for it in found)
    tally = ", ".join(f"{states[state]} {state}" for state in _COLOURS if states[state])
    summary = text.plural(len(found), "project") + (tally and f": {tally}")
    return {"version": VERSION, "projects": list(map(asdict, found)), "totals": totals, "summary": summary}


def detail(id: str, now: float) -> Json | None:
    """One project with its report and its handoff, if there is such a project."""
    place = next((it for it in runs.stores() if _id(it) == id), None)
    if not place or not (run := place.load()):
        return None
    whole = {"report": report.of(place, run, now).document(), "handoff": place.handoff(run.project)}
    return asdict(_standing(place)) | whole


def _id(place: RunStore) -> str:
    return os.path.basename(place.path)


def _standing(place: RunStore) -> Standing:
    standing = Standing(_id(place), name=_id(place))
    try:
        _fill(standing, place)
    except (TowerError, OSError) as error:
        standing.problem = describe(error)
    return standing


def _fill(standing: Standing, place: RunStore) -> None:
    if not (run := place.load()):
        raise TowerError("its run is being replaced")
    standing.path, standing.name = run.project, short_path(run.project)
    standing.task, standing.sessions = text.one_line(run.task), run.sessions
    standing.last_activity = int(place.last_activity())
    if (state := place.state(run)) not in _COLOURS:
        raise TowerError(f"{place.record} has the unknown state {text.one_line(state, 40)!r}")
    standing.state = state
    if state == runs.WAITING and run.waiting_until:
        standing.waiting_until = int(run.waiting_until)
    if not os.path.isdir(run.project):
        standing.problem = "the folder is gone"
    if written := place.handoff(run.project):
        standing.checklist = handoff.counts(handoff.checklist(written))


def draw(found: Json, now: float, width: int) -> Group:
    problems = (f"{it['name']}: {it['problem']}." for it in found["projects"] if it["problem"])
    notes = (Text(text.one_line(problem, 800), "red") for problem in problems)
    return Group(_table(found, now, width), Text(), Text(found["summary"]), *notes)


def _table(found: Json, now: float, width: int) -> Table:
    """In a narrow terminal, the state and the last activity go under the name."""
    wide = width >= _ROOM + max(len(_state(project, now)) for project in found["projects"])
    drawn = Table(box=box.SIMPLE, show_edge=False, padding=0, show_footer=True, border_style="dim")
    drawn.add_column("Project", "Total", overflow="fold")
    if wide:
        drawn.add_column(f"{_GAP}State", no_wrap=True)
        drawn.add_column(f"{_GAP}Last activity", no_wrap=True)
    for name, total in found["totals"].items():
        drawn.add_column(_GAP + name.title(), f"{total:,}", justify="right", no_wrap=True)
    for project in found["projects"]:
        about = [Text(text.one_line(project["name"], 400)), _state(project, now), _age(project, now)]
        counts = (f"{project['checklist'][it]:,}" if project["checklist"] else "-" for it in found["totals"])
        drawn.add_row(*(about if wide else [Text("\n").join(about)]), *counts)
    return drawn


def _state(project: Json, now: float) -> Text:
    until = f" until {times.clock(project['waiting_until'], now)}" if project["waiting_until"] else ""
    return Text(_GAP + project["state"] + until, _COLOURS[project["state"]])


def _age(project: Json, now: float) -> Text:
    active = project["last_activity"]
    return Text(_GAP + (f"{times.span(now - active)} ago" if active else "-"))
