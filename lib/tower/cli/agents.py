"""`tower agents`"""

from __future__ import annotations

import json
import time

import click

from tower.cli import terminal
from tower.monitor import agents
from tower.monitor.width import widen_in_a_pipe


@click.command("agents")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool) -> None:
    """Show which coding agents are installed and running.

    Only your own processes count. Tower never shows or stores their command lines, which hold prompts.

    \b
    Example:
      tower agents --json | jq '[.tools[].sessions] | add'
    """
    listing = agents.list_agents()
    if as_json:
        click.echo(json.dumps(listing, indent=2))
    else:
        console = widen_in_a_pipe(terminal.console())
        console.print(agents.draw(listing, time.time()), "", listing["summary"], sep="\n")
