"""`tower projects`"""

from __future__ import annotations

import json
import time

import click

from tower.cli import terminal
from tower.monitor import projects
from tower.monitor.width import widen_in_a_pipe


@click.command("projects")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool) -> None:
    """Show every project in which a loop has run.

    Each has its state, its last activity, and the counts of its handoff's checklist.

    \b
    Example:
      tower projects --json | jq -r '.projects[] | select(.state == "blocked").path'
    """
    listed = projects.listing()
    if as_json:
        click.echo(json.dumps(listed, indent=2))
    elif listed["projects"]:
        console = widen_in_a_pipe(terminal.console())
        console.print(projects.draw(listed, time.time(), console.width))
    else:
        click.echo('No loop has run yet. Start one in a project with: tower loop "TASK"')
