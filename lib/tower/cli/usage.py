"""`tower usage`"""

from __future__ import annotations

import json
import math
import sys
from contextlib import suppress
from enum import IntEnum

import click

from tower.cli import signals
from tower.clients.lookups import Lookups
from tower.monitor.usage import survey
from tower.monitor.usage.providers import PROVIDERS

_CHECKED_BY_DEFAULT = "claude"


class _CheckStatus(IntEnum):
    """The exit statuses of `--check`. Status 2 is click's, for a usage error."""

    BELOW_LIMIT = 0
    LIMIT_REACHED = 1
    UNKNOWN = 3


@click.command("usage")
@click.option("--json", "as_json", is_flag=True, help="Wait for every lookup, then print JSON.")
@click.option("--watch", is_flag=True, help="Keep the table up to date until you press Ctrl-C.")
@click.option(
    "--provider", type=click.Choice(list(PROVIDERS), case_sensitive=False), help="Show only this provider."
)
@click.option(
    "--check",
    "limit",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit with 0 if the account's fullest window is below PERCENT, 1 if it is not, and 3 if no window "
    "is known. This checks Claude unless you give --provider.",
)
def command(as_json: bool, watch: bool, provider: str | None, limit: float | None) -> None:
    """Show how much quota each subscription has used.

    This makes no model request and opens no credentials.

    \b
    Examples:
      tower usage --watch
      tower usage --check 80 && claude -p "Review the diff"
    """
    if watch and (as_json or limit is not None):
        raise click.UsageError("--watch cannot be combined with --json or --check.")
    if limit is not None and math.isnan(limit):
        raise click.BadParameter("nan is not a percentage.", param_hint="--check")

    signals.unwind_when_ended()  # An orderly exit also ends the clients that lookups have started.
    if limit is not None:
        status = _check_limit(provider or _CHECKED_BY_DEFAULT, limit, as_json)
        sys.exit(status.value)
    elif as_json:
        _print_json(survey.take_complete(Lookups(), provider))
    else:
        _print_table(provider, watch)


def _check_limit(provider: str, limit: float, as_json: bool) -> _CheckStatus:
    """Print how the provider's use compares with the limit, and return the exit status."""
    usage = survey.take_complete(Lookups(), provider, details=as_json)
    percent = survey.highest_use(usage, provider)
    if percent is None:
        status = _CheckStatus.UNKNOWN
        verdict = "UNKNOWN. Run `tower usage` to see how to get a reading."
    elif percent < limit:
        status = _CheckStatus.BELOW_LIMIT
        verdict = f"{percent:g}% used, below {limit:g}%"
    else:
        status = _CheckStatus.LIMIT_REACHED
        verdict = f"{percent:g}% used, at or above {limit:g}%"

    if as_json:
        _print_json(usage)
    else:
        click.echo(f"{PROVIDERS[provider].title}: {verdict}")
    return status


def _print_json(usage: survey.Survey) -> None:
    click.echo(json.dumps(survey.to_json(usage), indent=2))


def _print_table(provider: str | None, watch: bool) -> None:
    # These import rich, which is slow to load and which --json and --check do not need.
    from tower.cli import terminal
    from tower.monitor.usage import table
    from tower.monitor.width import widen_in_a_pipe

    console = widen_in_a_pipe(terminal.console())
    if watch:
        with suppress(KeyboardInterrupt):
            table.watch(console, provider)
    else:
        table.print_once(console, terminal.console(stderr=True), provider)
