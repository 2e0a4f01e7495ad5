"""`tower uninstall`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import nullcontext

import click
from rich.text import Text

from tower.cli import terminal
from tower.install import plans, purge, receipts, report, targets, writing
from tower.install.plans import FileChange
from tower.install.report import short_path
from tower.install.targets import Target
from tower.project import root
from tower.store import paths


@click.command()
@click.option("--project", is_flag=True, help="Remove Tower only from this project's local settings.")
@click.option("--codex", is_flag=True, help="Remove Tower only from Codex.")
@click.option(
    "--purge", "delete_data", is_flag=True, help="Also delete Tower's readings, journals, backups and caches."
)
@click.option("--dry-run", is_flag=True, help="Show the change as a diff, and write nothing.")
def command(project: bool, codex: bool, delete_data: bool, dry_run: bool) -> None:
    """Remove Tower from Claude Code's and Codex's settings.

    A file that has not changed since the install gets its original bytes back. A file that has changed loses
    only Tower's entries.

    \b
    Examples:
      tower uninstall --dry-run
      tower uninstall --purge
    """
    chosen = _choose_targets(project=project, codex=codex)
    lock = nullcontext() if dry_run else writing.locked()
    with lock:
        if delete_data:
            purge.require_no_running_loop()
        # A purge deletes the backups, so their paths would be of no use.
        _print(_uninstall(chosen, dry_run=dry_run, show_backups=not delete_data))
        still_wired = _other_wired_files(chosen)
        _print(report.line(f"Tower is still wired into {short_path(path)}", "yellow") for path in still_wired)
        if delete_data:
            _print(_purge(still_wired, dry_run=dry_run))


def _print(lines: Iterator[Text]) -> None:
    for line in lines:
        terminal.console().print(line, soft_wrap=True)


def _choose_targets(*, project: bool, codex: bool) -> list[Target]:
    if not project and not codex:
        return [targets.user(), targets.codex()]
    chosen = []
    if project:
        chosen.append(targets.project(root.find(os.getcwd())))
    if codex:
        chosen.append(targets.codex())
    return chosen


def _uninstall(chosen: list[Target], *, dry_run: bool, show_backups: bool) -> Iterator[Text]:
    found_tower = False
    for target in chosen:
        plan = plans.uninstall(target)
        backup = None
        if not dry_run:
            # Even with nothing to change, there may be a receipt to discard.
            backup = writing.uninstall(plan)
        if plan.change is FileChange.NONE:
            continue
        found_tower = True
        if dry_run:
            yield from report.diff(plan)
            yield from report.changes("Would take Tower out of", plan)
        else:
            yield from report.changes("Took Tower out of", plan, backup if show_backups else None)
    if not found_tower:
        yield report.line(f"Nothing to change: Tower is not wired into {short_path(chosen[0].path)}")


def _other_wired_files(chosen: list[Target]) -> list[str]:
    chosen_paths = {target.path for target in chosen}
    return [path for path in receipts.wired_files() if path not in chosen_paths]


def _purge(still_wired: list[str], *, dry_run: bool) -> Iterator[Text]:
    for path in purge.paths_to_delete(still_wired):
        if dry_run:
            yield report.line(f"Would delete {short_path(path)}")
        else:
            purge.delete(path)
            yield report.line(f"Deleted {short_path(path)}")
    if os.path.isdir(paths.config_dir()):
        yield report.line(f"Your own config and rules stay in {short_path(paths.config_dir())}")
