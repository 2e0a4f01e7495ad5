"""`tower usage`"""

from __future__ import annotations

import json
import math
import sys
from contextlib import suppress

import click

from tower.cli import signals
from tower.clients.lookups import Lookups
from tower.monitor.usage import survey

BELOW, REACHED, UNKNOWN = 0, 1, 3


@click.command("usage")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, once every lookup has answered.")
@click.option("--watch", is_flag=True, help="Keep the table up to date until Ctrl-C.")
@click.option(
    "--provider", type=click.Choice(list(survey.PROVIDERS), case_sensitive=False), help="Only this provider."
)
@click.option(
    "--check",
    "limit",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit 0 if this account's fullest window is below PERCENT, 1 if not, 3 if it is unknown. "
    "The account is Claude's unless --provider is given.",
)
def command(as_json: bool, watch: bool, provider: str | None, limit: float | None) -> None:
    """Show how much room each subscription has.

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
    # An orderly exit ends the lookups.
    signals.unwind_when_ended()
    if limit is not None:
        sys.exit(_check(provider or "claude", limit, as_json))
    if as_json:
        _print_json(survey.finished(Lookups(), provider))
    else:
        _show(provider, watch)


def _check(provider: str, limit: float, as_json: bool) -> int:
    seen = survey.finished(Lookups(), provider, plans=as_json)
    used, title = survey.fullest(seen, provider), survey.PROVIDERS[provider].title
    if used is None:
        status, verdict = UNKNOWN, "UNKNOWN; `tower usage` says what would fill it"
    elif used < limit:
        status, verdict = BELOW, f"{used:g}% used, below {limit:g}%"
    else:
        status, verdict = REACHED, f"{used:g}% used, at or above {limit:g}%"
    if as_json:
        _print_json(seen)
    else:
        click.echo(f"{title}: {verdict}")
    return status


def _print_json(seen: survey.Survey) -> None:
    click.echo(json.dumps(survey.document(seen), indent=2))


def _show(provider: str | None, watch: bool) -> None:
    from tower.cli import terminal  # Scripts are spared the import of rich.
    from tower.monitor.usage import table
    from tower.monitor.width import widened_in_a_pipe

    console = widened_in_a_pipe(terminal.console())
    if not watch:
        table.once(console, terminal.console(stderr=True), provider)
        return
    with suppress(KeyboardInterrupt):
        table.watch(console, provider)
