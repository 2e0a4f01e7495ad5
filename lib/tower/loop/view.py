"""Watching a loop: a timestamped line for what matters, and on a terminal a live view beneath."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from tower.core import loose, quota, text, times
from tower.core.loose import Json
from tower.project import journal
from tower.project.journal import Entry

_STYLES = {
    journal.REMARK: "yellow",
    journal.REFUSED: "red",
    journal.WAIT_STARTED: "yellow",
    journal.WINDING_DOWN: "yellow",
}


@contextmanager
def showing(console: Console) -> Iterator[Callable[[Entry], None]]:
    """The night goes on if the terminal or the pipe goes away."""
    board = Board()

    def show(entry: Entry) -> None:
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
    """The latest entry of each kind."""

    def __init__(self) -> None:
        self._latest: dict[str, Entry] = {}

    def take(self, entry: Entry) -> str | None:
        """The line that `entry` deserves. A figure gets one at each tenth of the way."""
        if entry.event == journal.SESSION_STARTED:
            self._latest = {}
        elif entry.event == journal.WAIT_ENDED:
            self._latest.pop(journal.WAIT_STARTED, None)
        last, self._latest[entry.event] = self._latest.get(entry.event), entry
        if last and entry.event == journal.READING and _tenths(last.facts) == _tenths(entry.facts):
            return None
        if last and entry.event == journal.REFUSED and last.facts == entry.facts:
            return None
        line = sentence(entry)
        return line and text.one_line(line, 1000)

    def __rich__(self) -> RenderableType:
        latest, now = dict(self._latest), time.time()
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="bold", no_wrap=True, min_width=7)
        grid.add_column(no_wrap=True, overflow="ellipsis")
        grid.add_row()
        if wait := latest.get(journal.WAIT_STARTED):
            until = times.moment(wait.facts["until"]) or now
            grid.add_row(
                "Waiting", Text(f"{_countdown(until - now)} left, until {times.clock(until, now)}", "yellow")
            )
        elif began := latest.get(journal.SESSION_STARTED):
            grid.add_row(
                "Session",
                f"{began.facts['session']} ({began.facts['agent']}), for {times.span(now - began.at)}",
            )
            tool = latest[journal.TOOL].facts if journal.TOOL in latest else {"tool": "-", "detail": ""}
            grid.add_row("Tool", Text(text.one_line(f"{tool['tool']} {tool['detail']}")))
            grid.add_row(
                "Context", _context(latest[journal.CONTEXT].facts) if journal.CONTEXT in latest else "UNKNOWN"
            )
        for window in quota.WINDOWS if journal.READING in latest else ():
            figure = _figure(latest[journal.READING].facts, window, now)
            grid.add_row(
                quota.LABELS[window].capitalize(),
                _bar(figure.percent, _used(figure, now)) if figure else "UNKNOWN",
            )
        return grid


def sentence(entry: Entry) -> str | None:
    at, event, facts = entry
    match event:
        case journal.RUN_STARTED:
            verb = "Resuming" if facts["resumed"] else "Starting"
            until = times.moment(facts["deadline"])
            limit = f", until {times.clock(until, at)} at the latest" if until else ""
            given = "".join(
                f"; {name} gets {shlex.join(it)}" for name, it in facts["arguments"].items() if it
            )
            return f"{verb} in {facts['project']}{limit}{given}. Task: {text.one_line(facts['task'])}"
        case journal.SESSION_STARTED:
            return f"Session {facts['session']} started ({facts['agent']})"
        case journal.READING:
            figures = ((quota.LABELS[window], _figure(facts, window, at)) for window in quota.WINDOWS)
            return "Usage: " + ", ".join(
                f"{label} {_used(it, at) if it else 'UNKNOWN'}" for label, it in figures
            )
        case journal.WINDING_DOWN:
            return f"Winding down: {facts['why']}"
        case journal.REFUSED:
            limit = facts["model"] or quota.LABELS.get(facts["limit"], "usage")
            return f"Wall: {facts['agent']} is at its {limit} limit"
        case journal.SESSION_ENDED:
            signal, changed = facts["signal"] or "no signal", text.plural(len(facts["files"]), "file")
            return f"Session {facts['session']} ended, {signal}, {changed} changed: {facts['why']}"
        case journal.WAIT_STARTED:
            until = times.moment(facts["until"]) or at
            return f"Waiting until {times.clock(until, at)} ({times.span(until - at)}): {facts['why']}"
        case journal.CHECKED:
            return "The check passed" if facts["passed"] else f"The check failed: {facts['failure'][-300:]}"
        case journal.COMMITTED:
            failure = facts["failure"]
            return (
                f"The commit failed: {failure[-300:]}"
                if failure
                else f"Committed {', '.join(facts['commits'])}"
            )
        case journal.REMARK:
            return loose.text(facts["text"])
        case journal.RUN_ENDED:
            return f"{facts['outcome'].capitalize()}: {facts['why']}"
    return None


def _figure(facts: Json, window: str, now: float) -> quota.Figure | None:
    stored = loose.obj(facts.get(window))
    figure = quota.figure(stored.get("used_percent"), stored.get("resets_at"))
    return figure if figure and (figure.resets_at or now) >= now else None


def _tenths(facts: Json) -> list[object]:
    return [facts[window] and facts[window]["used_percent"] // 10 for window in quota.WINDOWS]


def _used(figure: quota.Figure, now: float) -> str:
    reset = f" (resets in {times.span(figure.resets_at - now)})" if figure.resets_at else ""
    return quota.percent_text(figure.percent) + reset


def _context(facts: Json) -> RenderableType:
    share = 100 * facts["tokens"] / facts["point"]
    return _bar(
        share,
        f"{quota.percent_text(share)} ({text.tokens(facts['tokens'])} of {text.tokens(facts['point'])})",
    )


def _bar(percent: float, label: str) -> RenderableType:
    colour = "red" if percent >= 85 else "yellow" if percent >= 60 else "green"
    row = Table.grid(padding=(0, 1))
    row.add_row(ProgressBar(completed=percent, width=20, complete_style=colour, finished_style=colour), label)
    return row


def _countdown(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
