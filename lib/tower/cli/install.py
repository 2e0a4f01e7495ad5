"""`tower install`."""

from __future__ import annotations

import os
from collections.abc import Iterator

import click
from rich.text import Text

from tower.cli import terminal
from tower.clients import wiring
from tower.clients.claude import compaction
from tower.clients.claude.install import POINTS
from tower.install import plans, report, targets, writing
from tower.project import root


def _point(value: str) -> int:
    tokens = compaction.token_count(value.replace(",", ""))
    if tokens is None or tokens not in POINTS:
        raise ValueError(f"{value!r} is not a count from {POINTS[0]:,} to {POINTS[-1]:,}, such as 300k")
    return tokens


@click.command()
@click.option("--project", is_flag=True, help="Wire this project only, in .claude/settings.local.json.")
@click.option("--codex", is_flag=True, help="Wire Codex instead, in its hooks.json.")
@click.option(
    "--compact-at",
    type=_point,
    metavar="TOKENS",
    help=f"Where auto-compaction fires.  [default: yours, else {compaction.DEFAULT_POINT:,}]",
)
@click.option("--dry-run", is_flag=True, help="Show the change as a diff, and write nothing.")
def command(project: bool, codex: bool, compact_at: int | None, dry_run: bool) -> None:
    """Wire Tower's hooks and statusline into Claude Code.

    All else in the settings file stays as it is, and a statusline of yours prints as before.

    \b
    Examples:
      tower install --dry-run
      tower install --compact-at 300k
      tower install --codex
    """
    if codex and (project or compact_at):
        raise click.UsageError("--project and --compact-at are for Claude Code, and do not go with --codex")
    if codex:
        target = targets.codex()
    else:
        target = targets.project(root.find(os.getcwd()), compact_at) if project else targets.user(compact_at)
    for line in (_preview if dry_run else _install)(target):
        terminal.console().print(line, soft_wrap=True)


def _preview(target: targets.Target) -> Iterator[Text]:
    plan = plans.install(target, wiring.this_installation())
    yield from report.diff(plan)
    yield from report.installed("Would wire Tower into", plan)


def _install(target: targets.Target) -> Iterator[Text]:
    with writing.locked():
        plan = plans.install(target, wiring.this_installation())
        backup = writing.carry_out(plan)
    yield from report.installed("Wired Tower into", plan, backup)
    proof = "tower doctor" if target.flag == "--codex" else "tower doctor --live"
    yield Text.assemble("\nTo prove it, for no tokens: ", (proof, "bold"))
    yield Text.assemble("To undo it: ", (f"tower uninstall {target.flag}".strip(), "bold"))
