"""`tower stop`"""

from __future__ import annotations

import os

import click

from tower.core.errors import TowerError
from tower.project import root, runs
from tower.store import files


@click.command("stop")
def command() -> None:
    """End this project's loop after the present session, or at once if it is waiting.

    \b
    Example:
      tower stop
    """
    project = root.find(os.getcwd())
    place = runs.RunStore.of(project)
    if not place.is_running():
        raise TowerError(f"no loop is running in {project}", hint="`tower projects` lists the others")
    run = place.load()
    files.replace(place.stop_request, b"", durable=False)
    waiting = run and run.state == runs.WAITING
    click.echo("The loop is stopping." if waiting else "The loop will stop after the present session.")
