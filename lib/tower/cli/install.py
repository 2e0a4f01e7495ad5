"""`tower install`."""

from __future__ import annotations

import os

import click

from tower.clients import wiring
from tower.clients.claude import compaction
from tower.clients.claude.entries import POINTS
from tower.install import plans, targets, writing
from tower.project import root


@click.command()
@click.option("--project", is_flag=True)
@click.option("--codex", is_flag=True)
@click.option("--compact-at", type=compaction.token_count)
def command(project: bool, codex: bool, compact_at: int | None) -> None:
    """Wire Tower's hooks and statusline into Claude Code."""
    target = (
        targets.codex()
        if codex
        else targets.project(root.find(os.getcwd()), compact_at)
        if project
        else targets.user(compact_at)
    )
    with writing.locked():
        plan = plans.install(target, wiring.here())
        writing.carry_out(plan)
    click.echo(plan.differences())
