"""Putting the usage table before a person, so that a slow lookup never holds up the other rows."""

from __future__ import annotations

import time
from dataclasses import replace

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from tower.clients.lookups import Lookups
from tower.monitor.usage import survey, table
from tower.monitor.usage.survey import Survey

_REDRAW = 0.5
_WATCH_REDRAW = 2
_LOG_EVERY = 60
_GRACE = 2  # A pipe cannot be redrawn, so it is worth a short wait to keep the table in one piece.


def once(console: Console, errors: Console, only: str | None) -> None:
    lookups = Lookups()
    seen = survey.take(lookups, only)
    if seen.busy and console.is_terminal and not console.is_dumb_terminal:
        seen = _redraw_until_answered(console, lookups, only, seen)
    elif seen.busy:
        seen = _print_ready_rows(console, errors, lookups, only)
    console.print(table.draw(seen, console.width))


def watch(console: Console, only: str | None) -> None:
    """Until interrupted."""
    lookups = Lookups()
    while not console.is_terminal or console.is_dumb_terminal:
        seen = survey.finished(lookups, only)
        console.print(time.strftime("%Y-%m-%d %H:%M:%S"), table.draw(seen, console.width), "", sep="\n")
        time.sleep(_LOG_EVERY)
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            seen = survey.take(lookups, only)
            status = f"{time.strftime('%H:%M:%S')}  {_asking(seen) or 'Ctrl-C ends this.'}"
            live.update(Group(Text(status, "dim"), table.draw(seen, console.width)), refresh=True)
            time.sleep(_REDRAW if seen.busy else _WATCH_REDRAW)


def _redraw_until_answered(console: Console, lookups: Lookups, only: str | None, seen: Survey) -> Survey:
    spinner = Spinner("dots")
    with Live(console=console, transient=True) as live:
        while seen.busy:
            spinner.update(text=Text(_asking(seen)))
            live.update(Group(spinner, table.draw(seen, console.width)), refresh=True)
            lookups.wait(_REDRAW)
            seen = survey.take(lookups, only)
    return seen


def _print_ready_rows(console: Console, errors: Console, lookups: Lookups, only: str | None) -> Survey:
    """Gives the rest, once it is known."""
    lookups.wait(_GRACE)
    seen = survey.take(lookups, only)
    if not seen.busy:
        return seen
    ready = [row for row in seen.rows if not row.busy]
    console.print(table.draw(replace(seen, rows=ready, footnotes=[]), console.width), "")
    errors.print(_asking(seen))
    seen, printed = survey.finished(lookups, only), {row.account for row in ready}
    return replace(seen, rows=[row for row in seen.rows if row.account not in printed])


def _asking(seen: Survey) -> str:
    return f"Asking {' and '.join(seen.busy)}…" if seen.busy else ""
