"""`tower doctor`."""

from __future__ import annotations

import os
import sys

import click
from rich.console import Console
from rich.text import Text

from tower.cli import signals, terminal
from tower.core import text
from tower.doctor import checks
from tower.doctor.findings import Finding, Verdict

_STYLES = {Verdict.OK: "green", Verdict.NOTE: "dim", Verdict.FAIL: "bold red"}
_MARGIN = 18


@click.command()
@click.option(
    "--live", is_flag=True, help="Also run your client against a stand-in API, and show what it hears."
)
def command(live: bool) -> None:
    """Check the set-up, and say how to fix each fault. Exits 1 if there is any.

    --live uses no account and no tokens, and leaves nothing behind.

    \b
    Examples:
      tower doctor
      tower doctor --live
    """
    signals.unwind_when_ended()
    console, failures = terminal.console(), 0
    for finding in checks.run(os.getcwd(), prove=live):
        _show(console, finding)
        failures += finding.verdict is Verdict.FAIL
    if failures:
        console.print(f"\n{text.plural(failures, 'problem')}.", style="bold red")
        sys.exit(1)
    console.print(
        "\nTower works." if live else "\nNo problems. To see it work: tower doctor --live", style="bold"
    )


def _show(console: Console, finding: Finding) -> None:
    verdict, words = finding.verdict, Text(text.printable(finding.text))
    lead = Text.assemble((f"{verdict.value:<6}", _STYLES[verdict]), finding.subject)
    for part in words.wrap(console, max(20, console.width - _MARGIN)) if console.is_terminal else [words]:
        lead.align("left", _MARGIN)
        part.rstrip()
        console.print(lead + part, soft_wrap=True)
        lead = Text()
    if finding.fix:  # Never broken across lines, so that it can be pasted.
        fix = Text.assemble(f"{'fix: ':>{_MARGIN}}", (text.printable(finding.fix), "bold"))
        console.print(fix, soft_wrap=True)
