"""`tower agents`"""

from __future__ import annotations

import json
import time

import click

from tower.cli import terminal
from tower.monitor import agents
from tower.monitor.width import widened_in_a_pipe


@click.command("agents")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool) -> None:
    """Show which coding agents are installed and running.

    Only your own processes count. Their command lines, which hold prompts, are never shown or stored.

    \b
    Example:
      tower agents --json | jq '[.tools[].sessions] | add'
    """
    found = agents.census()
    if as_json:
        click.echo(json.dumps(found, indent=2))
    else:
        console = widened_in_a_pipe(terminal.console())
        console.print(agents.table(found, time.time()), "", found["summary"], sep="\n")
