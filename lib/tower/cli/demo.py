"""`tower demo`"""

from __future__ import annotations

import shutil
import sys
import textwrap

import click

from tower.cli import loop, signals
from tower.doctor import demo


@click.command("demo")
def command() -> None:
    """Play a night in half a minute, with a scripted model.

    It shows sessions, notices, a wall, the wait, the handoff and the report. It uses no account, and touches
    nothing of yours.

    \b
    Example:
      tower demo
    """
    real = demo.has_client()
    client = "your Claude Code" if real else "a small stand-in for Claude Code"
    click.echo(
        f"The model is scripted and the figures are made up. The loop and hooks are real, and run {client}."
    )
    click.echo("It all happens in a scratch folder, with no account and no tokens.\n")
    signals.unwind_when_ended()
    with demo.staged(real, _tell) as request:
        status = loop.play(request)
    click.echo('\nNext: `tower install` for your own sessions, or `tower loop "a task"` for a night.')
    sys.exit(status)


def _tell(words: str) -> None:
    """Beneath the loop's own lines, past their timestamps."""
    indent, terminal = " " * 9, sys.stdout.isatty()
    width = shutil.get_terminal_size().columns if terminal else 1000
    for line in words.splitlines():
        filled = textwrap.fill(line, width, initial_indent=indent, subsequent_indent=indent + "  ")
        print(click.style(filled, fg="cyan") if terminal else filled, flush=True)
