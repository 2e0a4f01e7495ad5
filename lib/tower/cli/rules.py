"""`tower rules`: show what `memory/rules.py` would give the model in this folder."""

from __future__ import annotations

import os
from typing import NamedTuple

import click

from tower.clients.claude import hooks
from tower.core import text
from tower.memory import rules
from tower.project import folder, root
from tower.store import paths
from tower.store.config import Config


class _RuleRow(NamedTuple):
    status: str
    name: str
    detail: str


@click.command("rules")
@click.option("--subagent", is_flag=True, help="Show the rules that a subagent gets.")
@click.option("--text", "as_text", is_flag=True, help="Print the rules exactly as the model receives them.")
def command(subagent: bool, as_text: bool) -> None:
    """Show the rules that the model gets at the start and after each compaction.

    \b
    Examples:
      tower rules
      tower rules --text
    """
    project = root.find(os.getcwd())
    config = Config(project)
    loaded_by_client = hooks.own_rules(project, os.getcwd())
    gathered = rules.gather(project, loaded_by_client, config, subagent=subagent)
    delivery = rules.in_parts(gathered.files)
    if as_text:
        _print("\n\n".join(delivery.parts))
        return

    delivered = [file for file in gathered.files if file not in delivery.named]
    _print_files(delivered, delivery.named, gathered.skipped)
    if not config.user_rules_enabled:
        _print("Rules are off. To turn them on, run `tower config set rules.enabled true`.")
    elif gathered.files:
        total = sum(text.utf16_length(file.text) for file in delivered)
        parts = text.plural(len(delivery.parts), "part")
        _print(f"\nThe model gets {total:,} characters, in {parts}. The limit is {rules.TOTAL_LIMIT:,}.")
    else:
        project_rules = os.path.join(project, folder.RULES)
        user_rules = os.path.join(paths.config_dir(), rules.USER_RULES)
        _print(f"Tower has no rules to deliver. Write them in {project_rules} or {user_rules}.")


def _print_files(
    delivered: list[rules.RuleFile], named: list[rules.RuleFile], skipped: list[rules.SkippedFile]
) -> None:
    rows = [_RuleRow("delivered", file.name, _size(file)) for file in delivered]
    for file in named:
        rows.append(_RuleRow("named only", file.name, f"{_size(file)}; the model is asked to read it"))
    rows += [_RuleRow("skipped", file.name, file.why) for file in skipped]
    name_width = max((len(row.name) for row in rows), default=0)
    for row in rows:
        _print(f"{row.status:<10}  {row.name:<{name_width}}  {row.detail}")


def _size(file: rules.RuleFile) -> str:
    """Return the file's size in words. One over the limit may have been read only in part."""
    length = text.utf16_length(file.text)
    if length > rules.TOTAL_LIMIT:
        return f"{os.path.getsize(file.path):,} bytes"
    return f"{length:,} characters"


def _print(message: str) -> None:
    click.echo(text.printable(message))
