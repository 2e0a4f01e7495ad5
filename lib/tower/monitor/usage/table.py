"""The usage table in a terminal or a pipe.

`print_once` and `watch` decide when to draw, so that a slow lookup never holds up the other rows. A terminal
is redrawn as the answers come. A pipe cannot be redrawn, so it gets the ready accounts first and the rest
later. `draw` turns one survey into a table.
"""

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
from tower.monitor.usage.rows import Gauge, SubscriptionPlan, UsageRow
from tower.monitor.usage.survey import GaugeLevel, Survey

# In seconds.
_REDRAW_WHILE_ASKING = 0.5
_REDRAW_WHILE_IDLE = 2
_REPRINT_IN_A_PIPE = 60
_WAIT_BEFORE_SPLITTING = 2  # In a pipe, a table in one piece is worth a short wait.

# In columns.
_STACK_BELOW_WIDTH = 72
_STACKED_TITLE_WIDTH = 12
_SHORT_BAR = 12
_LONG_BAR = 20
_ROOM_FOR_LONG_BARS = 76  # Two long bars and their reset times, with the gaps.
_MAX_PLAN_LENGTH = 40


def print_once(console: Console, error_console: Console, provider_name: str | None) -> None:
    """Print the table, and return when every lookup has answered."""
    lookups = Lookups()
    usage = survey.take(lookups, provider_name)
    if not usage.awaited_providers:
        console.print(draw(usage, console.width))
    elif _can_redraw(console):
        _print_with_spinner(console, lookups, provider_name, usage)
    else:
        _print_ready_accounts_first(console, error_console, lookups, provider_name)


def watch(console: Console, provider_name: str | None) -> None:
    """Keep the table up to date until the process is interrupted."""
    if _can_redraw(console):
        _redraw_forever(console, provider_name)
    else:
        _reprint_forever(console, provider_name)


def _can_redraw(console: Console) -> bool:
    return console.is_terminal and not console.is_dumb_terminal


def _print_with_spinner(console: Console, lookups: Lookups, provider_name: str | None, usage: Survey) -> None:
    spinner = Spinner("dots")
    with Live(console=console, transient=True) as live:
        while usage.awaited_providers:
            spinner.update(text=Text(_describe_wait(usage)))
            live.update(Group(spinner, draw(usage, console.width)), refresh=True)
            lookups.wait(_REDRAW_WHILE_ASKING)
            usage = survey.take(lookups, provider_name)
    console.print(draw(usage, console.width))


def _print_ready_accounts_first(
    console: Console, error_console: Console, lookups: Lookups, provider_name: str | None
) -> None:
    lookups.wait(_WAIT_BEFORE_SPLITTING)
    early = survey.take(lookups, provider_name)
    if not early.awaited_providers:
        console.print(draw(early, console.width))
        return

    awaited_accounts = {row.account for row in early.rows if row.awaits_lookup}
    ready_rows = [row for row in early.rows if row.account not in awaited_accounts]
    console.print(draw(replace(early, rows=ready_rows, footnotes=[]), console.width), "")
    error_console.print(_describe_wait(early))

    complete = survey.take_complete(lookups, provider_name)
    printed_accounts = {row.account for row in ready_rows}
    remaining_rows = [row for row in complete.rows if row.account not in printed_accounts]
    console.print(draw(replace(complete, rows=remaining_rows), console.width))


def _redraw_forever(console: Console, provider_name: str | None) -> None:
    lookups = Lookups()
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            usage = survey.take(lookups, provider_name)
            if usage.awaited_providers:
                status = _describe_wait(usage)
                delay = _REDRAW_WHILE_ASKING
            else:
                status = "Press Ctrl-C to stop."
                delay = _REDRAW_WHILE_IDLE
            heading = Text(f"{time.strftime('%H:%M:%S')}  {status}", "dim")
            live.update(Group(heading, draw(usage, console.width)), refresh=True)
            time.sleep(delay)


def _reprint_forever(console: Console, provider_name: str | None) -> None:
    lookups = Lookups()
    while True:
        usage = survey.take_complete(lookups, provider_name)
        console.print(time.strftime("%Y-%m-%d %H:%M:%S"), draw(usage, console.width), "", sep="\n")
        time.sleep(_REPRINT_IN_A_PIPE)


def _describe_wait(usage: Survey) -> str:
    return f"Asking {' and '.join(usage.awaited_providers)}…"


# Drawing one survey


def draw(usage: Survey, width: int) -> RenderableType:
    """Return the table and the notes under it, laid out for this many columns."""
    notes = _draw_notes(usage)
    if not usage.rows:
        return Group(*notes)
    if width < _STACK_BELOW_WIDTH:
        return Group(_draw_stacked(usage), *notes)
    return Group(_draw_side_by_side(usage, width), *notes)


def _draw_side_by_side(usage: Survey, width: int) -> Table:
    table = Table(box=box.HORIZONTALS, show_lines=True, show_edge=False, pad_edge=False, border_style="dim")
    for heading in ("Provider", "Plan", "5-hour", "Weekly"):
        table.add_column(heading, overflow="fold")

    bar_width = _choose_bar_width(usage, width)
    for row in usage.rows:
        # This stays only for a Claude model, which has a weekly window of its own and no 5-hour one.
        five_hour_cell = Text("shared with all models", "dim")
        weekly_cell = Text()
        for gauge in row.gauges:
            drawn = _draw_gauge(gauge, row, usage, bar_width)
            if gauge.window == quota.FIVE_HOUR:
                five_hour_cell = drawn
            elif gauge.window == quota.SEVEN_DAY:
                weekly_cell = drawn
            else:
                weekly_cell.append(f"\n{gauge.label} window\n")
                weekly_cell.append(drawn)
        name_cell = Text("\n").join(_name_lines(row))
        table.add_row(name_cell, _draw_plan(row.plan), five_hour_cell, weekly_cell)
    return table


def _choose_bar_width(usage: Survey, width: int) -> int:
    name_width = max(len(line) for row in usage.rows for line in _name_lines(row))
    plan_width = max(len(_draw_plan(row.plan)) for row in usage.rows)
    if width - name_width - plan_width >= _ROOM_FOR_LONG_BARS:
        return _LONG_BAR
    return _SHORT_BAR


def _draw_stacked(usage: Survey) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(overflow="fold", max_width=_STACKED_TITLE_WIDTH)
    table.add_column(overflow="fold")
    for row in usage.rows:
        title, *details = _name_lines(row)
        details.append(Text.assemble("plan ", _draw_plan(row.plan)))
        table.add_row(title, Text(", ").join(details))
        for gauge in row.gauges:
            table.add_row(f"  {gauge.label}", _draw_gauge(gauge, row, usage, _SHORT_BAR))
        table.add_row()
    return table


def _name_lines(row: UsageRow) -> list[Text]:
    """Return the row's title, and then a line each for its config folder, its pool and what is refused."""
    lines = [Text.assemble((row.title, "bold"))]
    if row.config_folder:
        lines.append(Text(text.one_line(row.config_folder)))
    if row.pool:
        lines.append(Text(f"{text.one_line(row.pool)} only"))
    for model in dict.fromkeys(refusal.model for refusal in row.refusals):
        label = text.one_line(f"{model} refused") if model else "refused"
        lines.append(Text.assemble((label, "red")))
    return lines


def _draw_plan(plan: SubscriptionPlan) -> Text:
    if not plan.name:
        return Text("asking…" if plan.pending else "UNKNOWN", "dim")
    cell = Text(text.one_line(plan.name, _MAX_PLAN_LENGTH))
    if plan.manual:
        cell.append(" (manual)", "dim")
    return cell


def _draw_gauge(gauge: Gauge, row: UsageRow, usage: Survey, bar_width: int) -> Text:
    """Return a bar with its percentage, and under it the countdown and any warning."""
    reading = gauge.reading
    if reading is None:
        reason = "asking…" if row.figures_pending else gauge.why_unknown
        return Text.assemble((f"UNKNOWN\n{reason}", "dim"))

    cell = _draw_bar(reading.percent, _colour_of(usage.level(reading.percent)), bar_width)
    if reading.resets_at:
        cell.append(f"\nresets in {times.span(reading.resets_at - usage.now)}")
        if bar_width == _LONG_BAR:
            cell.append(f" ({times.clock(reading.resets_at, usage.now)})", "dim")
    if warning := gauge.stale_warning or gauge.forecast:
        cell.append(f"\n{warning}", "yellow")
    return cell


def _draw_bar(percent: float, colour: str, width: int) -> Text:
    filled = int(percent * width / 100)
    if filled == 0 and percent >= 1:
        filled = 1  # A little use must not look like none.
    return Text.assemble(
        ("█" * filled, colour),
        ("░" * (width - filled), "dim"),
        (f" {quota.percent_text(percent):>4}", f"bold {colour}"),
    )


def _colour_of(level: GaugeLevel) -> str:
    match level:
        case "low":
            return "green"
        case "raised":
            return "yellow"
        case "high":
            return "dark_orange"
        case "critical":
            return "red"


def _draw_notes(usage: Survey) -> list[Text]:
    """Return the lines under the table. A note that an account's pools share appears once."""
    style_by_line: dict[str, str] = {}
    for row in usage.rows:
        owner = row.title
        if row.config_folder:
            owner = text.one_line(f"{row.title} ({row.config_folder})")
        for refusal in row.refusals:
            style_by_line[f"{owner}: {rows.describe_refusal(refusal, usage.now)}."] = "red"
        for note in row.notes:
            style_by_line[f"{owner}: {note}"] = ""
    for footnote in usage.footnotes:
        style_by_line[text.one_line(footnote, rows.MAX_NOTE_LENGTH)] = "dim"

    if not style_by_line:
        return []
    blank_line = Text()
    return [blank_line, *(Text(line, style) for line, style in style_by_line.items())]
