"""Which figures to believe.

Idle sessions keep re-sending old figures, and vendors sometimes reset a window early, so neither the latest
figure nor the highest is right. A figure is believed when it is news to the session that sent it. It is as
old as the request that brought it, because the quota headers come at the start of a reply that may take
minutes.
"""

from __future__ import annotations

from tower.core import forecast, quota, times
from tower.core.fast_typing import NamedTuple
from tower.core.quota import Figure, Reading

EARLY_RESET = 20  # A fall of so many points is no jitter.
_LONGEST_REQUEST = 10 * times.MINUTE


class StatuslineReport(NamedTuple):
    """What one session's statusline says. `api_ms` grows only with a successful reply."""

    api_ms: int
    figures: dict[str, Figure]
    process: int = 0  # One session can be open in two terminals.
    asked_at: float = 0  # The request that brought the figures began no earlier than this.


def accept(stored: dict[str, Reading], figures: dict[str, Figure], asked_at: float) -> dict[str, Reading]:
    """Return the readings with the figures of a request that began at `asked_at`.

    A figure replaces an older reading, up or down. It can raise a newer one a little, and never lowers it.
    """
    merged = dict(stored)
    for window, figure in figures.items():
        old = stored.get(window)
        reading = Reading(figure.percent, figure.resets_at, round(asked_at, 3))
        if old is None or old.seen_at <= reading.seen_at:
            merged[window] = reading._replace(trail=forecast.trail(window, old, reading))
        elif _is_small_rise(old, figure):
            merged[window] = old._replace(percent=figure.percent)
    return merged


def _is_small_rise(reading: Reading, figure: Figure) -> bool:
    """Requests overtake each other. A far higher figure is more likely from before an early reset."""
    rise = figure.percent - reading.percent
    return 0 < rise < EARLY_RESET and forecast.same_window(reading.resets_at, figure.resets_at)


def newest(readings: dict[str, Reading], preferred: dict[str, Reading]) -> dict[str, Reading]:
    """Return the newer reading of each window. `preferred` wins a tie."""
    merged = dict(preferred)
    for window, reading in readings.items():
        if window not in preferred or reading.seen_at > preferred[window].seen_at:
            merged[window] = reading
    return merged


def dated(before: StatuslineReport | None, report: StatuslineReport, now: float) -> StatuslineReport:
    """Return `report` with the best estimate of when the request that brought its figures began.

    That request took at most the API time that has been added since `before`.
    """
    if before is None or before.process != report.process:
        before = StatuslineReport(0, {})
    took = (report.api_ms - before.api_ms) / 1000
    if took <= 0:
        return report._replace(asked_at=now)
    earliest = max(report.asked_at, before.asked_at, now - min(took, _LONGEST_REQUEST))
    return report._replace(asked_at=min(earliest, now))


def news(
    stored: dict[str, Reading], before: StatuslineReport | None, report: StatuslineReport, now: float
) -> dict[str, Figure]:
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


def remember(before: StatuslineReport | None, report: StatuslineReport) -> StatuslineReport:
    """What to compare the session's next report with. A window that dropped out has not changed."""
    if before is None or before.process != report.process:
        return report
    if report.api_ms < before.api_ms:
        return before
    figures = before.figures | report.figures
    if report.api_ms == before.api_ms and figures == before.figures:
        return before  # A repeat, which may come while the next reply is under way.
    return report._replace(figures=figures)
