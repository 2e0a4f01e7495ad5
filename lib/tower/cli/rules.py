"""`tower rules`"""

from __future__ import annotations

import os

import click

from tower.clients.claude import hooks
from tower.core import text
from tower.memory import rules
from tower.project import folder, root
from tower.store import paths
from tower.store.config import Config


@click.command("rules")
@click.option("--subagent", is_flag=True, help="Show what a subagent gets.")
@click.option("--text", "in_full", is_flag=True, help="Print the text as the model receives it.")
def command(subagent: bool, in_full: bool) -> None:
    """Show the rules that the model gets at the start and after each compaction.

    \b
    Examples:
      tower rules
      tower rules --text
    """
    project = root.find(os.getcwd())
    config = Config(project)
    found, skipped = rules.gather(project, hooks.own_rules(project, os.getcwd()), config, subagent=subagent)
    parts, named = rules.in_parts(found)
    if in_full:
        click.echo(text.printable("\n\n".join(parts)))
        return
    rows = [
        *(("delivered", it.name, _size(it)) for it in found if it not in named),
        *(("named only", it.name, f"{_size(it)}; the model is asked to read it") for it in named),
        *(("skipped", it.name, it.why) for it in skipped),
    ]
    width = max((len(name) for _, name, _ in rows), default=0)
    for fate, name, detail in rows:
        click.echo(text.printable(f"{fate:<10}  {name:<{width}}  {detail}"))
    if not config.rules_enabled:
        click.echo("Rules are off. To turn them on: tower config set rules.enabled true")
    elif found:
        total = sum(text.units(it.text) for it in found if it not in named)
        click.echo(
            f"\n{total:,} of at most {rules.WHOLE:,} characters, in {text.plural(len(parts), 'part')}."
        )
    else:
        places = f"{os.path.join(project, folder.RULES)} or {os.path.join(paths.config_dir(), 'rules.md')}"
        click.echo(text.printable(f"Nothing to deliver. Write rules in {places}."))


def _size(file: rules.RuleFile) -> str:
    size = text.units(file.text)
    return f"{size:,} characters" if size <= rules.WHOLE else f"{os.path.getsize(file.path):,} bytes"
