"""Watching a loop: a timestamped line for what matters, and on a terminal a live view beneath."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from tower.core import quota, text, times
from tower.loop.views import sentences
from tower.project import journal
from tower.project.journal import JournalEntry

_STYLES = {
    journal.REMARK: "yellow",
    journal.REFUSED: "red",
    journal.WAIT_STARTED: "yellow",
    journal.WINDING_DOWN: "yellow",
}


@contextmanager
def showing(console: Console) -> Iterator[Callable[[JournalEntry], None]]:
    """The night goes on if the terminal or the pipe goes away."""
    board = Board()

    def show(entry: JournalEntry) -> None:
        if line := board.take(entry):
            stamp = time.strftime("%H:%M:%S ", time.localtime(entry.at))
            with suppress(OSError):
                if console.is_terminal:
                    console.print(Text.assemble((stamp, "dim"), (line, _STYLES.get(entry.event, ""))))
                else:
                    print(time.strftime("%Y-%m-%d ", time.localtime(entry.at)) + stamp + line, flush=True)

    live = Live(board, console=console, refresh_per_second=4, transient=True)
    if console.is_terminal:
        live.start()
    try:
        yield show
    finally:
        with suppress(OSError):
            live.stop()


class Board:
    """The session's latest entry of each kind."""

    def __init__(self) -> None:
        self._latest: dict[str, JournalEntry] = {}

    def take(self, entry: JournalEntry) -> str | None:
        """Gives the line that `entry` deserves."""
        if entry.event == journal.SESSION_STARTED:
            self._latest = {}
        elif entry.event == journal.WAIT_ENDED:
            self._latest.pop(journal.WAIT_STARTED, None)
        line = sentences.sentence(entry, self._latest.get(entry.event))
        self._latest[entry.event] = entry
        return line and text.one_line(line, 1000)

    def __rich__(self) -> RenderableType:
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="bold", no_wrap=True, min_width=7)
        grid.add_column(no_wrap=True, overflow="ellipsis")
        grid.add_row()
        for row in _rows(dict(self._latest), time.time()):
            grid.add_row(*row)
        return grid


def _rows(latest: dict[str, JournalEntry], now: float) -> Iterator[tuple[str, RenderableType]]:
    if wait := latest.get(journal.WAIT_STARTED):
        until = times.moment(wait.facts["until"]) or now
        yield "Waiting", Text(f"{_countdown(until - now)} left, until {times.clock(until, now)}", "yellow")
    elif began := latest.get(journal.SESSION_STARTED):
        tool, context = latest.get(journal.TOOL), latest.get(journal.CONTEXT)
        yield "Session", "{session} ({agent}), for ".format_map(began.facts) + times.span(now - began.at)
        yield "Tool", Text(text.one_line("{tool} {detail}".format_map(tool.facts)) if tool else "-")
        yield "Context", _context(context.facts["tokens"], context.facts["point"]) if context else "UNKNOWN"
    if reading := latest.get(journal.READING):
        for window in quota.with_usual_windows(reading.facts):
            figure, used = (
                sentences.figure(reading.facts, window, now),
                sentences.used(reading.facts, window, now),
            )
            yield quota.label(window).capitalize(), _bar(figure.percent, used) if figure else used


def _context(tokens: int, point: int) -> RenderableType:
    if not point:
        return text.tokens(tokens)
    share = 100 * tokens / point
    return _bar(share, f"{quota.percent_text(share)} ({text.tokens(tokens)} of {text.tokens(point)})")


def _bar(percent: float, label: str) -> RenderableType:
    colour = "red" if percent >= 85 else "yellow" if percent >= 60 else "green"
    row = Table.grid(padding=(0, 1))
    row.add_row(ProgressBar(completed=percent, width=20, complete_style=colour, finished_style=colour), label)
    return row


def _countdown(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
