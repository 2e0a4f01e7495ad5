"""Where each project's loop stands, for `tower projects` and the page.

The list reads no journal, since one can be very long.
"""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Final, Literal

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from tower.core import text, times
from tower.core.errors import TowerError, describe
from tower.core.json_fields import Json
from tower.monitor.checklist_counts import ChecklistCounts
from tower.monitor.formatting import short_path
from tower.project import report, runs
from tower.project.handoff import ItemState
from tower.project.runs import RunState, RunStore

VERSION = 1
UNREADABLE: Final = "unreadable"

ProjectState = RunState | Literal["unreadable"]

_COLOURS: dict[ProjectState, str] = {  # In the order of the summary.
    RunState.WORKING: "cyan",
    RunState.WAITING: "yellow",
    RunState.BLOCKED: "dark_orange",
    RunState.STUCK: "red",
    RunState.FAILED: "red",
    RunState.DIED: "red",
    RunState.STOPPED: "",
    RunState.DONE: "green",
    UNREADABLE: "red",
}
_WIDTH_WITHOUT_STATE = 58  # What the other columns need side by side, with a name of 16 characters.
_GAP = "  "  # Between columns. Rich's own padding doubles the time that a long table takes to draw.


@dataclass
class Standing:
    """One row of the list. What cannot be read stays None, and `problem` says why."""

    id: str
    name: str
    state: ProjectState = UNREADABLE
    path: str | None = None
    task: str | None = None
    waiting_until: int | None = None
    last_activity: int | None = None
    sessions: int | None = None
    checklist: dict[ItemState, int] | None = None
    problem: str | None = None


def listing() -> Json:
    """Return every project as `--json` prints it: running loops first, and then the latest."""
    counts = ChecklistCounts()
    standings = [_standing(store, counts) for store in runs.stores()]
    counts.save()
    standings.sort(key=_is_running_and_how_recently, reverse=True)
    checklists = [standing.checklist for standing in standings if standing.checklist]
    return {
        "version": VERSION,
        "projects": [asdict(standing) for standing in standings],
        "totals": {state: sum(checklist[state] for checklist in checklists) for state in ItemState},
        "summary": _summary(standings),
    }


def detail(id: str, now: float) -> Json | None:
    """Return one project with its report and its handoff, or None if there is no such project."""
    for store in runs.stores():
        if _id(store) == id and (run := store.load()):
            return {
                **asdict(_standing(store, ChecklistCounts())),
                "report": report.of(store, run, now).document(),
                "handoff": store.handoff(run.root),
            }
    return None


def _id(store: RunStore) -> str:
    return os.path.basename(store.path)


def _is_running_and_how_recently(standing: Standing) -> tuple[bool, int]:
    is_running = standing.state in (RunState.WORKING, RunState.WAITING)
    return is_running, standing.last_activity or 0


def _summary(standings: list[Standing]) -> str:
    projects = text.plural(len(standings), "project")
    if not standings:
        return projects
    counts = Counter(standing.state for standing in standings)
    by_state = ", ".join(f"{counts[state]} {state}" for state in _COLOURS if counts[state])
    return f"{projects}: {by_state}"


def _standing(store: RunStore, counts: ChecklistCounts) -> Standing:
    standing = Standing(id=_id(store), name=_id(store))
    try:
        _fill_in(standing, store, counts)
    except (TowerError, OSError) as error:
        standing.problem = describe(error)
    return standing


def _fill_in(standing: Standing, store: RunStore, counts: ChecklistCounts) -> None:
    run = store.load()
    if run is None:
        raise TowerError("its run is being replaced")
    standing.path = run.project
    standing.name = short_path(run.project)
    if store.task_id and run.worktree:  # One project can have many of these.
        standing.name += f" ({run.worktree.branch})"
    standing.task = text.one_line(run.task)
    standing.sessions = run.sessions
    standing.last_activity = int(store.last_activity())
    standing.state = store.state(run)
    if standing.state is RunState.WAITING and run.waiting_until:
        standing.waiting_until = int(run.waiting_until)
    if not os.path.isdir(run.project):
        standing.problem = "the folder is gone"
    if handoff_text := store.handoff(run.root):
        standing.checklist = counts.of(handoff_text)


def draw(listed: Json, now: float, width: int) -> Group:
    """Return what `listing` gave as a table, with the summary and any problems beneath."""
    problems = [
        Text(text.one_line(f"{project['name']}: {project['problem']}.", 800), "red")
        for project in listed["projects"]
        if project["problem"]
    ]
    return Group(_table(listed, now, width), Text(), Text(listed["summary"]), *problems)


def _table(listed: Json, now: float, width: int) -> Table:
    """Return the table. In a narrow terminal, the state and the last activity go under the name."""
    widest_state = max(len(_state_cell(project, now)) for project in listed["projects"])
    is_wide = width >= _WIDTH_WITHOUT_STATE + widest_state

    table = Table(box=box.SIMPLE, show_edge=False, padding=0, show_footer=True, border_style="dim")
    table.add_column("Project", "Total", overflow="fold")
    if is_wide:
        table.add_column(f"{_GAP}State", no_wrap=True)
        table.add_column(f"{_GAP}Last activity", no_wrap=True)
    for state, total in listed["totals"].items():
        table.add_column(_GAP + state.title(), f"{total:,}", justify="right", no_wrap=True)

    for project in listed["projects"]:
        name = Text(text.one_line(project["name"], 400))
        cells = [name, _state_cell(project, now), _age_cell(project, now)]
        if not is_wide:
            cells = [Text("\n").join(cells)]
        table.add_row(*cells, *_count_cells(project))
    return table


def _state_cell(project: Json, now: float) -> Text:
    state = str(project["state"])
    if project["waiting_until"]:
        state += f" until {times.clock(project['waiting_until'], now)}"
    return Text(_GAP + state, _COLOURS[project["state"]])


def _age_cell(project: Json, now: float) -> Text:
    if not project["last_activity"]:
        return Text(f"{_GAP}-")
    return Text(f"{_GAP}{times.span(now - project['last_activity'])} ago")


def _count_cells(project: Json) -> list[str]:
    if not project["checklist"]:
        return ["-" for _ in ItemState]
    return [f"{project['checklist'][state]:,}" for state in ItemState]
