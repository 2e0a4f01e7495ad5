"""`tower uninstall`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import nullcontext

import click
from rich.text import Text

from tower.cli import terminal
from tower.install import plans, receipts, report, targets, writing
from tower.install import purge as purging
from tower.project import root
from tower.store import paths


@click.command()
@click.option("--project", is_flag=True, help="Only from this project's .claude/settings.local.json.")
@click.option("--codex", is_flag=True, help="Only from Codex.")
@click.option("--purge", is_flag=True, help="Also delete Tower's readings, journals, backups and caches.")
@click.option("--dry-run", is_flag=True, help="Show the change as a diff, and write nothing.")
def command(project: bool, codex: bool, purge: bool, dry_run: bool) -> None:
    """Take Tower out of Claude Code's and Codex's settings.

    A file that has not changed since the install gets its original bytes back. From any other, only Tower's
    entries go.

    \b
    Examples:
      tower uninstall --dry-run
      tower uninstall --purge
    """
    chosen = [targets.project(root.find(os.getcwd()))] if project else [] if codex else [targets.user()]
    if codex or not project:
        chosen.append(targets.codex())
    with nullcontext() if dry_run else writing.locked():
        if purge:
            purging.require_no_loop()
        for line in _uninstall(chosen, purge=purge, dry_run=dry_run):
            terminal.console().print(line, soft_wrap=True)


def _uninstall(chosen: list[targets.Target], *, purge: bool, dry_run: bool) -> Iterator[Text]:
    changed = False
    for plan in map(plans.uninstall, chosen):
        changed |= plan.changes
        backup = None if dry_run else writing.carry_out(plan)
        if plan.changes and dry_run:
            yield from report.diff(plan)
            yield from report.changes("Would take Tower out of", plan)
        elif plan.changes:
            yield from report.changes("Took Tower out of", plan, None if purge else backup)
    if not changed:
        yield report.line(f"Nothing to change: Tower is not wired into {report.short(chosen[0].path)}")
    elsewhere = [path for path in receipts.wired_files() if path not in (target.path for target in chosen)]
    yield from (
        report.line(f"Tower is still wired into {report.short(path)}", "yellow") for path in elsewhere
    )
    if purge:
        yield from _purge(elsewhere, dry_run=dry_run)


def _purge(still_wired: list[str], *, dry_run: bool) -> Iterator[Text]:
    for path in purging.doomed(still_wired):
        if not dry_run:
            purging.remove(path)
        yield report.line(f"{'Would delete' if dry_run else 'Deleted'} {report.short(path)}")
    if os.path.isdir(paths.config_dir()):
        yield report.line(f"Your own config and rules stay in {report.short(paths.config_dir())}")
