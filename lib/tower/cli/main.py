"""The `tower` command. Each subcommand is the `command` of the module with its name, loaded on demand."""

from __future__ import annotations

import atexit
import gc
import importlib
import io
import sys

import click

from tower.core import text
from tower.core.errors import TowerError

COMMANDS = (
    *("usage", "agents", "projects", "serve"),
    *("loop", "stop", "report"),
    *("search", "rules"),
    *("install", "uninstall", "doctor", "demo", "config"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            import difflib

            like = [] if ctx.resilient_parsing else difflib.get_close_matches(cmd_name, COMMANDS, n=1)
            if like:
                ctx.fail(f"No such command {cmd_name!r}. Did you mean {like[0]!r}?")
            return None
        command: click.Command = importlib.import_module(f"tower.cli.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`tower` is `tower usage`, with any of its flags."""
        own = (*ctx.help_option_names, "--version")
        if not ctx.resilient_parsing and (not args or (args[0].startswith("-") and args[0] not in own)):
            args = ["usage", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="agent-tower", prog_name="tower", message="%(prog)s %(version)s")
def tower() -> None:
    """Show coding agents their quota and context walls, and keep unattended work going past them.

    With no command, this is `tower usage`.

    \b
    Examples:
      tower demo
      tower loop "Make the tests pass" --check "make test"
      eval "$(_TOWER_COMPLETE=bash_source tower)"    # completion; or zsh_source, fish_source
    """


def main() -> None:
    # Most commands are over in a moment, a tenth of which would go on looking for garbage among the imports.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A model's words may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="replace")
    try:
        tower(prog_name="tower")
    except TowerError as error:
        click.echo(text.printable(f"tower: {error}"), err=True)
        if error.hint:
            click.echo(text.printable(f"hint: {error.hint}"), err=True)
        sys.exit(error.status)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        click.echo(text.printable(f"tower: {place}{error.strerror or error}"), err=True)
        sys.exit(1)
