"""`tower config`"""

from __future__ import annotations

import difflib
import json
import os
import shlex
from contextlib import suppress
from typing import Any

import click
from rich.table import Table

from tower.cli import terminal
from tower.core import text
from tower.core.errors import Status, TowerError
from tower.project import folder, root
from tower.store import config
from tower.store.config import SETTINGS, Config

_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


@click.group("config", invoke_without_command=True)
@click.pass_context
def command(ctx: click.Context) -> None:
    """List every setting with its value, where that comes from, and what it means.

    \b
    Examples:
      tower config
      tower config set quota.inform_at 50
    """
    if ctx.invoked_subcommand:
        return
    current, console = Config(root.find(os.getcwd())), terminal.console()
    table = Table("Setting", "Value", "Source", "Meaning", box=None, pad_edge=False)
    table.columns[0].no_wrap, table.columns[1].overflow = True, "fold"
    for key, setting in SETTINGS.items():
        style = "" if current.sources[key] == "default" else "bold"
        table.add_row(key, _shown(current.values[key]), current.sources[key], setting.meaning, style=style)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
    for problem in current.problems:
        click.echo(text.printable(f"tower: ignored: {problem}"), err=True)


@command.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@click.option("--project", "for_project", is_flag=True, help="Write to the project's config, not the user's.")
def set_value(key: str, value: str, for_project: bool) -> None:
    """Check a value and write it.

    \b
    Examples:
      tower config set agy.plan Pro
      tower config set --project eviction.enabled false
      tower config set codex.args "--model gpt-5.3-codex"
    """
    key, project = key.lower(), root.find(os.getcwd())
    parsed = _parsed(value, SETTINGS[key].kind) if key in SETTINGS else value
    if problem := Config().objection("project" if for_project else "user", key, parsed):
        like = [] if key in SETTINGS else difflib.get_close_matches(key, SETTINGS, n=1)
        raise TowerError(problem, hint=f"did you mean {like[0]}?" if like else None, status=Status.USAGE)
    config.write(path := _file(for_project), key, parsed)
    click.echo(text.printable(f"{key} = {_shown(parsed)} in {path}"))
    if not for_project and Config(project).sources[key] == "project":
        click.echo("This project's config overrides that here.")


@command.command("unset")
@click.argument("key", type=click.Choice(list(SETTINGS), case_sensitive=False), metavar="KEY")
@click.option("--project", "for_project", is_flag=True, help="From the project's config, not the user's.")
def unset_value(key: str, for_project: bool) -> None:
    """Remove a value, so that the default holds again.

    \b
    Example:
      tower config unset quota.inform_at
    """
    config.write(path := _file(for_project), key, None)
    click.echo(text.printable(f"{key} is not set in {path}"))


def _file(for_project: bool) -> str:
    if not for_project:
        return config.user_file()
    folder.prepare(project := root.find(os.getcwd()))
    if os.path.islink(path := config.project_file(project)):
        raise TowerError(f"{path} is a link, and Tower writes through none", status=Status.USAGE)
    return path


def _parsed(value: str, kind: config.Kind[Any]) -> object:
    """What cannot be read stays text, for the check to object to."""
    if kind is config.SWITCH:
        return _SWITCHES.get(value.strip().lower(), value)
    with suppress(ValueError, RecursionError):
        if kind is config.ARGUMENTS and not value.lstrip().startswith("["):
            return shlex.split(value)
        if kind is not config.TEXT:
            return json.loads(value.removesuffix("%"))
    return value


def _shown(value: object) -> str:
    return text.printable(json.dumps(value, ensure_ascii=False))
