"""`tower doctor`."""

from __future__ import annotations

import os
import sys

import click
from rich.console import Console
from rich.text import Text

from tower.cli import signals, terminal
from tower.core import text
from tower.core.errors import Status
from tower.doctor import checks
from tower.doctor.findings import CheckStatus, Finding

_STATUS_WIDTH = 6
_MESSAGE_COLUMN = 18
_NARROWEST_MESSAGE = 20


@click.command()
@click.option(
    "--live",
    is_flag=True,
    help="Also run your Claude Code against a stand-in API, and show what the model receives.",
)
def command(live: bool) -> None:
    """Check the install, and say how to fix each problem.

    The exit status is 1 if there is a problem. --live uses no account and no tokens, and leaves nothing
    behind.

    \b
    Examples:
      tower doctor
      tower doctor --live
    """
    signals.unwind_when_ended()
    console = terminal.console()
    failure_count = 0
    for finding in checks.run(os.getcwd(), with_live_session=live):
        _print_finding(console, finding)
        if finding.status is CheckStatus.FAIL:
            failure_count += 1

    if failure_count:
        problems = text.plural(failure_count, "problem")
        summary = f"\nThe doctor found {problems}. Apply each fix, then run `tower doctor` again."
        console.print(summary, style="bold red", soft_wrap=True)
        sys.exit(Status.ERROR)
    if live:
        console.print("\nTower works.", style="bold")
    else:
        console.print("\nThe doctor found no problems. To see Tower work: tower doctor --live", style="bold")


def _print_finding(console: Console, finding: Finding) -> None:
    status = f"{finding.status.value:<{_STATUS_WIDTH}}"
    label = Text.assemble((status, _style_of(finding.status)), finding.check)
    for line in _wrap_message(console, finding.message):
        label.align("left", _MESSAGE_COLUMN)
        line.rstrip()
        console.print(label + line, soft_wrap=True)
        label = Text()  # Only the first line has a label.
    if finding.fix:
        fix = Text.assemble("fix: ".rjust(_MESSAGE_COLUMN), (text.printable(finding.fix), "bold"))
        console.print(fix, soft_wrap=True)  # It is never broken across lines, so that it can be pasted.


def _style_of(status: CheckStatus) -> str:
    match status:
        case CheckStatus.OK:
            return "green"
        case CheckStatus.NOTE:
            return "dim"
        case CheckStatus.FAIL:
            return "bold red"


def _wrap_message(console: Console, message: str) -> list[Text]:
    """Return the message in lines that fit the terminal. In a pipe it stays on one line, for grep."""
    printable = Text(text.printable(message))
    if not console.is_terminal:
        return [printable]
    width = max(_NARROWEST_MESSAGE, console.width - _MESSAGE_COLUMN)
    return list(printable.wrap(console, width))
