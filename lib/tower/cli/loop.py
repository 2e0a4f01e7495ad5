"""`tower loop`"""

from __future__ import annotations

import os
import sys
from typing import BinaryIO

import click

from tower.cli import loop_values as values
from tower.cli import report, terminal
from tower.clients import wiring
from tower.loop import start
from tower.loop.host import Host
from tower.loop.request import LoopRequest
from tower.loop.views import live
from tower.project import root
from tower.store import files

_LONGEST_TASK = 2**18


class _WithClientArguments(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta["client_arguments"] = args[: args.index("--")], args[args.index("--") + 1 :]
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise click.UsageError(
                f"{error.format_message()} The client's flags go after --.", ctx
            ) from error
        except click.UsageError as error:
            if "extra argument" in error.message:
                ctx.fail(f"{error.message}; put the task in quotes.")
            raise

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
@click.option("--agent", "agents", type=values.AGENTS, help="In order of preference. [claude]")
@click.option("--pause-at", type=values.PERCENT, help="Pause at this use of the 5-hour window. [95]")
@click.option("--weekly-pause-at", type=values.PERCENT, help="Pause at this use of the weekly window. [95]")
@click.option("--reset-margin", type=values.DURATION, help="Wait this long past a reset. [60s]")
@click.option("--max-wait", type=values.DURATION, help="End rather than wait longer than this. [6h]")
@click.option("--max-sessions", type=values.COUNT, help="End after so many sessions. [off]")
@click.option("--max-time", type=values.TIME_LIMIT, help="End after this, or off. [12h]")
@click.option("--until", type=values.TIME_OF_DAY, help="End at this time of day.")
@click.option("--idle-timeout", type=values.TIMEOUT, help="End a session this silent. [30m]")
@click.option("--allow-billing", is_flag=True, help="Allow an API key or extra usage. Never remembered.")
@click.option("--max-cost", type=values.DOLLARS, help="End when Claude reports this cost. [off]")
@click.option("--notify", metavar="CMD", help="Run this at the end, and at a wait of over 10 minutes.")
@click.pass_context
def command(
    ctx: click.Context,
    /,
    task: str | None,
    task_file: BinaryIO | None,
    notes: tuple[str, ...],
    new: bool,
    recheck: bool,
    allow_billing: bool,
    **flags: object,
) -> None:
    """Work on TASK through the night, and wait out each reset.

    Fresh sessions are joined by a handoff. With no task, this resumes the project's unfinished run with the
    flags that it had.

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
    sys.exit(play(LoopRequest(project, task, given, arguments, said, new, recheck, allow_billing)))


def play(request: LoopRequest) -> int:
    """Run the loop before the person's eyes, and end with the report."""
    host, console = Host(), terminal.console()
    with host.attended(), live.showing(console) as show:
        end = start.run(request, show, host)
    try:
        print(flush=True)
        report.show(request.project, console, end)
    except OSError:  # The terminal has gone. The exit status is still owed, so nothing may be left to flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return end.status


def _task(task: str | None, file: BinaryIO | None) -> str | None:
    if task in ("report", "stop"):  # As in `loop.sh report`, which would replace the run that it asks about.
        raise click.UsageError(
            f"That is a command, not a task. Run: {wiring.own_command() or 'tower'} {task}"
        )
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
