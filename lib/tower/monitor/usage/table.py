"""A survey drawn for a terminal."""

from __future__ import annotations

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tower.core import quota, text, times
from tower.monitor.usage import rows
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
