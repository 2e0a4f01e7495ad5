"""`tower stop`"""

from __future__ import annotations

import os

import click

from tower.core.errors import TowerError
from tower.project import locate, runs
from tower.store import files


@click.command("stop")
def command() -> None:
    """End this project's loop after the present session, or at once if it is waiting.

    \b
    Example:
      tower stop
    """
    project, store = locate.locate(os.getcwd())
    if not store.is_running():
        raise TowerError(f"no loop is running in {project}", hint="`tower projects` lists the others")
    run = store.load()
    files.replace(store.stop_request, b"", durable=False)
    if run and run.state is runs.RunState.WAITING:
        click.echo("The loop is stopping.")
    else:
        click.echo("The loop will stop after the present session.")
