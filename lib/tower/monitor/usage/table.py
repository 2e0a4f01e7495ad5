"""A survey drawn for a terminal."""

from __future__ import annotations

import time
from dataclasses import replace

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from tower.clients.lookups import Lookups
from tower.core import quota, text, times
from tower.monitor.usage import rows, survey
from tower.monitor.usage.rows import Gauge, Row
from tower.monitor.usage.survey import Survey

_COLOURS = {"low": "green", "raised": "yellow", "high": "dark_orange", "critical": "red"}
_NARROW = 72  # Under this many columns, the cells are stacked.
_ROOMY = 76  # The columns that two long bars and their reset times need, with the gaps.


def draw(survey: Survey, width: int) -> RenderableType:
    if not survey.rows:
        return Group(*_notes(survey))
    return Group(_stacked(survey) if width < _NARROW else _side_by_side(survey, width), *_notes(survey))


def _side_by_side(survey: Survey, width: int) -> Table:
    table = Table(box=box.HORIZONTALS, show_lines=True, show_edge=False, pad_edge=False, border_style="dim")
    for heading in ("Provider", "Plan", "5-hour", "Weekly"):
        table.add_column(heading, overflow="fold")
    named = sum(
        max(len(line) for row in survey.rows for line in cell(row).split()) for cell in (_name, _plan)
    )
    cells = 20 if width - named >= _ROOMY else 12
    for row in survey.rows:
        usual = {gauge.window: _gauge(gauge, row, survey, cells) for gauge in row.gauges[:2]}
        short = usual.get(quota.FIVE_HOUR, Text())  # A Claude model has only a week to itself.
        week = usual[quota.SEVEN_DAY]
        for other in row.gauges[2:]:
            week.append(f"\n{other.label} window\n").append(_gauge(other, row, survey, cells))
        table.add_row(_name(row), _plan(row), short, week)
    return table


def _stacked(survey: Survey) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(overflow="fold", max_width=12)
    table.add_column(overflow="fold")
    for row in survey.rows:
        title, *details = _name(row).split()
        table.add_row(title, Text(", ").join([*details, Text.assemble("plan ", _plan(row))]))
        for gauge in row.gauges:
            table.add_row(f"  {gauge.label}", _gauge(gauge, row, survey, 12))
        table.add_row()
    return table


def _name(row: Row) -> Text:
    details = (f"\n{text.one_line(it)}" for it in (row.folder, row.pool) if it)
    refused = dict.fromkeys(text.one_line(f"{it.model or ''} refused") for it in row.refusals)
    return Text.assemble((row.title, "bold"), *details, *((f"\n{it}", "red") for it in refused))


def _plan(row: Row) -> Text:
    if not row.plan.name:
        return Text("asking…" if row.plan.pending else "UNKNOWN", "dim")
    return Text.assemble(text.one_line(row.plan.name, 40), (" (manual)" if row.plan.manual else "", "dim"))


def _gauge(gauge: Gauge, row: Row, survey: Survey, cells: int) -> Text:
    cell = Text()
    if not gauge.reading:
        return cell.append(f"UNKNOWN\n{'asking…' if row.pending else gauge.unknown}", "dim")
    percent, resets_at = gauge.reading.percent, gauge.reading.resets_at
    colour = _COLOURS[survey.level(percent)]
    filled = max(int(percent >= 1), int(percent * cells / 100))
    cell.append("█" * filled, colour).append("░" * (cells - filled), "dim")
    cell.append(f" {quota.percent_text(percent):>4}", f"bold {colour}")
    if resets_at:
        cell.append(f"\nresets in {times.span(resets_at - survey.now)}")
        cell.append(f" ({times.clock(resets_at, survey.now)})" if cells > 12 else "", "dim")
    if remark := gauge.staleness or gauge.forecast:
        cell.append(f"\n{remark}", "yellow")
    return cell


def _notes(survey: Survey) -> list[Text]:
    lines: dict[str, str] = {}  # An account's pools share their notes.
    for row in survey.rows:
        owner = text.one_line(f"{row.title} ({row.folder})" if row.folder else row.title)
        lines |= {f"{owner}: {rows.refusal_text(it, survey.now)}.": "red" for it in row.refusals}
        lines |= {f"{owner}: {note}": "" for note in row.notes}
    lines |= {text.one_line(footnote, 400): "dim" for footnote in survey.footnotes}
    return [Text(), *(Text(line, style) for line, style in lines.items())] if lines else []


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
    console.print(draw(seen, console.width))


def watch(console: Console, only: str | None) -> None:
    """Until interrupted."""
    lookups = Lookups()
    while not console.is_terminal or console.is_dumb_terminal:
        seen = survey.finished(lookups, only)
        console.print(time.strftime("%Y-%m-%d %H:%M:%S"), draw(seen, console.width), "", sep="\n")
        time.sleep(_LOG_EVERY)
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            seen = survey.take(lookups, only)
            status = f"{time.strftime('%H:%M:%S')}  {_asking(seen) or 'Ctrl-C ends this.'}"
            live.update(Group(Text(status, "dim"), draw(seen, console.width)), refresh=True)
            time.sleep(_REDRAW if seen.busy else _WATCH_REDRAW)


def _redraw_until_answered(console: Console, lookups: Lookups, only: str | None, seen: Survey) -> Survey:
    spinner = Spinner("dots")
    with Live(console=console, transient=True) as live:
        while seen.busy:
            spinner.update(text=Text(_asking(seen)))
            live.update(Group(spinner, draw(seen, console.width)), refresh=True)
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
    console.print(draw(replace(seen, rows=ready, footnotes=[]), console.width), "")
    errors.print(_asking(seen))
    seen, printed = survey.finished(lookups, only), {row.account for row in ready}
    return replace(seen, rows=[row for row in seen.rows if row.account not in printed])


def _asking(seen: Survey) -> str:
    return f"Asking {' and '.join(seen.busy)}…" if seen.busy else ""
