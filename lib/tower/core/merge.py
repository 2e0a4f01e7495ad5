"""Which figures to believe.

Idle sessions keep re-sending old figures, and vendors sometimes reset a window early, so neither the latest
figure nor the highest is right. A figure is believed when it is news to the session that sent it.
"""

from __future__ import annotations

from tower.core import forecast, quota
from tower.core.light import NamedTuple
from tower.core.quota import Figure, Reading


class Report(NamedTuple):
    """What one session's statusline says. `api_ms` grows only with a successful reply."""

    api_ms: int
    figures: dict[str, Figure]
    process: int = 0  # One session can be open in two terminals.


def believe(stored: dict[str, Reading], figures: dict[str, Figure], now: float) -> dict[str, Reading]:
    """Take `figures` as new, up or down."""
    merged = dict(stored)
    for window, (percent, resets_at) in figures.items():
        reading = Reading(percent, resets_at, int(now))
        merged[window] = reading._replace(trail=forecast.trail(window, stored.get(window), reading))
    return merged


def news(stored: dict[str, Reading], before: Report | None, report: Report, now: float) -> dict[str, Figure]:
    """The figures in `report` to believe, given what the same session said `before`."""
    live = quota.current(stored, now)

    def is_new(window: str, figure: Figure) -> bool:
        if before is not None and before.process == report.process:
            if report.api_ms != before.api_ms:
                return report.api_ms > before.api_ms
            return figure != before.figures.get(window)
        if figure.resets_at is not None and figure.resets_at <= now:
            return window not in stored
        return window not in live or (report.api_ms > 0 and figure.percent > live[window].percent)

    return {window: figure for window, figure in report.figures.items() if is_new(window, figure)}


def remember(before: Report | None, report: Report) -> Report:
    """What to compare the session's next report with. A window that dropped out has not changed."""
    if before is None or before.process != report.process:
        return report
    return (
        before if report.api_ms < before.api_ms else report._replace(figures=before.figures | report.figures)
    )
