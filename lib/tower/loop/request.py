"""What was asked for on the command line, and which run that makes: a new one, or the last one again."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tower.core import text
from tower.core.errors import Status, TowerError
from tower.core.json_fields import (
    Json,
    get_object,
)
from tower.loop.options import USUAL_AGENT
from tower.project import runs
from tower.project.runs import Run


@dataclass(frozen=True)
class LoopRequest:
    project: str
    task: str | None = None
    flags: Json = field(default_factory=dict)  # Those that were given, by their names in `Options`.
    client_arguments: list[str] | None = None
    notes: tuple[str, ...] = ()
    new: bool = False
    recheck: bool = False
    allow_billing: bool = False


def plan(request: LoopRequest, old: Run | None) -> tuple[Run, bool]:
    """The run to work on, and whether it is `old` resumed."""
    if old and old.state != runs.DONE and not request.new:
        if request.task not in (None, old.task):
            message = f"this project has an unfinished run: {text.one_line(old.task, 100)}"
            raise TowerError(
                message, hint="carry on with `tower loop`, or replace it with --new", status=Status.USAGE
            )
        notes = [*old.notes, *(note for note in request.notes if note not in old.notes[-1:])]
        return replace(old, flags=_flags(request, old.flags), notes=notes), True
    if request.task:
        return Run(request.project, request.task, _flags(request, {}), list(request.notes)), False
    if old and request.new:
        return Run(request.project, old.task, _flags(request, old.flags), list(request.notes)), False
    why = "the last run is done" if old else "there is no run to resume"
    raise TowerError(f"a task is needed: {why}", hint='tower loop "Make the tests pass"', status=Status.USAGE)


def _flags(request: LoopRequest, stored: Json) -> Json:
    """The arguments after `--` stay with the agent that was first when they were given."""
    flags = stored | request.flags
    if request.client_arguments is not None:
        given = {flags.get("agents", [USUAL_AGENT])[0]: request.client_arguments}
        flags["client_arguments"] = get_object(flags, "client_arguments") | given
    return flags
