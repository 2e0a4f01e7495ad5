"""`tower stop`"""

from __future__ import annotations

import os

import click

from tower.core.errors import TowerError
from tower.loop.queue import changes
from tower.loop.queue.tasks import QueueStore
from tower.project import locate, runs
from tower.store import files


@click.command("stop")
def command() -> None:
    """End this project's loop after the present session, or at once if it is waiting.

    If that loop is the queue's, or the project has none, it ends the queue in the same way.

    \b
    Example:
      tower stop
    """
    project, store = locate.locate(os.getcwd())
    queue = QueueStore()
    if queue.is_runner_of(store) or (queue.is_running() and not store.is_running()):
        changes.stop()
        click.echo("The queue will stop after the present session.")
        return
    if not store.is_running():
        raise TowerError(f"no loop is running in {project}", hint="`tower projects` lists the others")
    run = store.load()
    files.replace(store.stop_request, b"", durable=False)
    if run and run.state is runs.RunState.WAITING:
        click.echo("The loop is stopping.")
    else:
        click.echo("The loop will stop after the present session.")
