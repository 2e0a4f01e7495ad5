"""`tower loop`"""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from tower.cli import report, terminal
from tower.clients import agent
from tower.loop import options, start, view
from tower.loop.host import Host
from tower.loop.request import Request
from tower.project import root
from tower.store import files

_LONGEST_TASK = 2**18


class _Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A value that `parse` reads. Where `off` is given, "off" stands for it."""

    def __init__(self, name: str, parse: Callable[[str], object], off: object = None) -> None:
        self.name, self._parse, self._off = name, parse, off

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._off if self._off is not None and value.lower() == options.OFF else self._parse(value)
        except ValueError as error:
            self.fail(f"{error}, not {value!r}", param, ctx)


def _within(kind: type[float], least: float, most: float, expected: str) -> Callable[[str], float]:
    def parse(word: str) -> float:
        with suppress(ValueError):
            if least <= (number := kind(word.strip("%$"))) <= most:
                return number
        raise ValueError(f"expected {expected}")

    return parse


def _lasting(word: str) -> float:
    if not (seconds := options.duration(word)):
        raise ValueError("expected more than no time")
    return seconds


def _agents(word: str) -> list[str]:
    names = [name.strip().lower() for name in word.split(",")]
    if len(set(names) & set(agent.names())) != len(names):
        raise ValueError(f"expected any of {', '.join(agent.names())}, once each, joined by commas")
    return names


_PERCENT = _Parsed("percent", _within(float, 1, 100, "a number from 1 to 100"))
_DURATION = _Parsed("duration", options.duration)
_COUNT = _Parsed("count", _within(int, 1, math.inf, "a whole number from 1"), off=0)
_DOLLARS = _Parsed("dollars", _within(float, 0.001, 10**6, "an amount above 0"), off=0)


class _WithClientArguments(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta["client_arguments"] = args[: args.index("--")], args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- CLIENT ARGS]"]


@click.command("loop", cls=_WithClientArguments)
@click.argument("task", required=False)
@click.option("--task-file", type=click.File("rb"), help="Read the task from a file; - is standard input.")
@click.option("--new", is_flag=True, help="Start afresh, though the last run is unfinished.")
@click.option("--note", "notes", multiple=True, help="Add a message, such as the answer to a question.")
@click.option("--recheck", is_flag=True, help="Drop stored refusals and readings, after a new plan or login.")
@click.option("--check", metavar="CMD", help="DONE stands only if this passes. The agent may run it too.")
@click.option("--commit/--no-commit", default=None, help="Commit after each session.")
@click.option("--agent", "agents", type=_Parsed("names", _agents), help="In order of preference. [claude]")
@click.option("--pause-at", type=_PERCENT, help="Pause at this use of the 5-hour window. [95]")
@click.option("--weekly-pause-at", type=_PERCENT, help="Pause at this use of the weekly window. [95]")
@click.option("--reset-margin", type=_DURATION, help="Wait this long past a reset. [60s]")
@click.option("--max-wait", type=_DURATION, help="End rather than wait longer than this. [6h]")
@click.option("--max-sessions", type=_COUNT, help="End after so many sessions. [off]")
@click.option(
    "--max-time", type=_Parsed("duration", _lasting, options.OFF), help="End after this, or off. [12h]"
)
@click.option(
    "--until", type=_Parsed("hh:mm", options.time_of_day, options.OFF), help="End at this time of day."
)
@click.option("--idle-timeout", type=_Parsed("duration", _lasting), help="End a session this silent. [30m]")
@click.option("--allow-billing", is_flag=True, help="Allow an API key or extra usage. Never remembered.")
@click.option("--max-cost", type=_DOLLARS, help="End when Claude reports this cost. [off]")
@click.option("--notify", metavar="CMD", help="Run this at the end, and at a wait of over 10 minutes.")
@click.pass_context
def command(
    ctx: click.Context,
    /,
    task: str | None,
    task_file: Any,
    notes: tuple[str, ...],
    new: bool,
    recheck: bool,
    allow_billing: bool,
    **flags: object,
) -> None:
    """Work on TASK through the night, in fresh sessions joined by a handoff, and wait out each reset.

    With no task, this resumes the project's unfinished run with the flags that it had.

    \b
    Exit status: 0 done, 2 wrong usage or already running, 3 blocked,
    4 capped or stopped, 5 stuck or failing, 6 would be billed or logged out.

    \b
    Examples:
      tower loop "Port the parser to Rust" --check "cargo test" --until 07:00
      tower loop --task-file plan.md --commit -- --allowedTools 'Bash(make:*)'
      tower loop --note "Use PostgreSQL"
    """
    given = {name: value for name, value in flags.items() if value is not None}
    said = tuple(_words(note, "--note") for note in notes)
    project, task, arguments = (
        root.find(os.getcwd()),
        _task(task, task_file),
        ctx.meta.get("client_arguments"),
    )
    sys.exit(play(Request(project, task, given, arguments, said, new, recheck, allow_billing)))


def play(request: Request) -> int:
    """Run the loop before the person's eyes, and end with the report."""
    host, console = Host(), terminal.console()
    with host.attended(), view.showing(console) as show:
        end = start.run(request, show, host)
    try:
        print(flush=True)
        report.show(request.project, console, end)
    except OSError:  # The terminal has gone. The exit status is still owed, so nothing may be left to flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return end.status


def _task(task: str | None, file: Any) -> str | None:
    if file is None:
        return None if task is None else _words(task, "The task")
    if task is not None:
        raise click.UsageError("Give a task or --task-file, not both.")
    return _words(files.decode(file.read(4 * _LONGEST_TASK + 4)), f"The task in {file.name}")


def _words(given: str, what: str) -> str:
    if not given.strip():
        raise click.UsageError(f"{what} is empty.")
    if len(given) > _LONGEST_TASK or "\0" in given:
        raise click.UsageError(f"{what} must be text of at most {_LONGEST_TASK:,} characters.")
    return given.strip()
