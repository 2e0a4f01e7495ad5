"""`tower report`"""

from __future__ import annotations

import json
import os
import time

import click
from rich.console import Console

from tower.cli import terminal
from tower.core.errors import TowerError
from tower.loop.outcome import RunOutcome
from tower.loop.views import report as report_view
from tower.project import report, root, runs


@click.command("report")
@click.option("--json", "as_json", is_flag=True, help="Print all of it as JSON.")
def command(as_json: bool) -> None:
    """Show what this project's loop did, and how to carry on.

    \b
    Examples:
      tower report
      tower report --json
    """
    project = root.find(os.getcwd())
    if as_json:
        click.echo(json.dumps(_report(project).document(), indent=2))
    else:
        show(project, terminal.console())


def show(project: str, console: Console, end: RunOutcome | None = None) -> None:
    """`end` is given by the loop itself, which may not have been able to write it down."""
    account = _report(project)
    if end:
        account.outcome, account.why = end.outcome, end.why
    for line in report_view.lines(account, time.time()):
        console.print(line, soft_wrap=True)  # A command has to survive being copied.


def _report(project: str) -> report.Report:
    place = runs.RunStore.of(project)
    if (run := place.load()) is None:
        raise TowerError(f"no loop has run in {project}", hint='tower loop "Make the tests pass"')
    return report.of(place, run, time.time())
