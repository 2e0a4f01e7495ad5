"""How far an account's windows rise while a session runs, and how fast. There is no I/O here.

The figures are the whole account's, so both measures include whoever else is using it.

**The rise.** A session's first figure counts from the reading before it only if that was true a moment ago.
Otherwise the rise may have come before the session, and the figure is only the start of the count. After a
reset the count goes on from zero.

**The rate.** A client may report a figure only when its whole percent changes. So each figure that has risen
makes a step: its rise, and the replies since the last rise. One that is only repeated, because another window
has changed, makes none. The rate is that of the last few steps, without those far above their neighbours, or
else without the steepest. A jump, as after a long tool call, says nothing about the next reply.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tower.core import forecast, merge, times
from tower.core.quota import Figure, Reading

_FRESH_FOR = 2 * times.MINUTE
_STEPS_KEPT = 6
_JUMP_FACTOR = 8


class _Step(NamedTuple):
    points: float
    replies: int


class _Gauge(NamedTuple):
    """What is known of one window."""

    figure: Figure
    true_at: float
    counts_from_here: bool = True  # The next figure's rise belongs to the session.
    replies: int | None = None  # Since the figure last rose, if this session reported it.
    steps: tuple[_Step, ...] = ()


@dataclass(frozen=True)
class Meter:
    """One account's. The rates last from session to session, and the rest is the latest session's."""

    gauges: dict[str, _Gauge] = field(default_factory=dict)
    used: dict[str, float] = field(default_factory=dict)  # Points, of the windows whose rise is known.
    began_at: float = 0
    reported: frozenset[tuple[str, int]] = frozenset()  # Each window and whole percent that it reported.
    stored: frozenset[tuple[str, int]] = frozenset()  # Those that anyone stored while it ran.

    def begin_session(self, readings: dict[str, Reading], now: float) -> Meter:
        gauges = {
            window: gauge._replace(counts_from_here=False, replies=None)
            for window, gauge in self.gauges.items()
        }
        for window, reading in readings.items():
            figure = Figure(reading.percent, reading.resets_at)
            last = self.gauges.get(window, _Gauge(figure, reading.seen_at))
            true_at = max(last.true_at, reading.seen_at)
            if reading.resets_at and reading.resets_at <= now:  # The window was empty then.
                true_at = max(true_at, reading.resets_at)
            steps = () if _has_reset(last.figure, figure, now) else last.steps
            gauges[window] = _Gauge(figure, true_at, now - true_at <= _FRESH_FOR, steps=steps)
        return Meter(gauges, began_at=now)

    def after_reply(self, now: float) -> Meter:
        """Count a reply of any thread. The session's figures stay true until it reports others."""
        gauges = dict(self.gauges)
        used = dict(self.used)
        for window, gauge in self.gauges.items():
            if gauge.replies is not None:
                gauges[window] = gauge._replace(true_at=now, replies=gauge.replies + 1)
                used.setdefault(window, 0)
        return replace(self, gauges=gauges, used=used)

    def after_figure(self, window: str, figure: Figure, now: float, *, keeps_rate: bool = False) -> Meter:
        """Count a figure. With `keeps_rate` it makes no step, so the rate stays as it is."""
        last = self.gauges.get(window, _Gauge(figure, now, counts_from_here=False))
        steps = last.steps
        replies = 0
        if last.replies is not None and _was_overtaken(last.figure, figure, now):
            return self
        if _has_reset(last.figure, figure, now):
            rise = figure.percent
            steps = ()
        else:
            rise = max(0, figure.percent - last.figure.percent)
            if not rise:
                replies = last.replies or 0
            elif last.replies is not None and not keeps_rate:
                steps = (*steps, _Step(rise, last.replies))[-_STEPS_KEPT:]

        used = dict(self.used)
        if last.counts_from_here:
            used[window] = round(used.get(window, 0) + rise, 2)
        gauges = self.gauges | {window: _Gauge(figure, now, replies=replies, steps=steps)}
        reported = self.reported | {(window, int(figure.percent))}
        return replace(self, gauges=gauges, used=used, reported=reported)

    def after_stored(self, readings: dict[str, Reading]) -> Meter:
        """Take note of the stored readings, which any session of the account may have left."""
        during_session = {
            (window, int(reading.percent))
            for window, reading in readings.items()
            if reading.seen_at > self.began_at
        }
        return replace(self, stored=self.stored | during_session)

    def rate(self, window: str) -> float:
        """Return the points that the window rises for each reply, or 0 if that is not known yet."""
        gauge = self.gauges.get(window)
        usual_steps = _usual(gauge.steps) if gauge else []
        replies = sum(step.replies for step in usual_steps)
        return sum(step.points for step in usual_steps) / replies if replies else 0

    @property
    def was_shared(self) -> bool:
        """Whether another session reported a figure that this one did not.

        A lookup can run one point ahead of the session's last figure, so that much proves nothing.
        """
        return any(
            window in self.used and percent != int(self.gauges[window].figure.percent) + 1
            for window, percent in self.stored - self.reported
        )


def _usual(steps: tuple[_Step, ...]) -> list[_Step]:
    """Return the steps without the jumps or, if there is none, without the steepest."""
    points = [0, *(step.points for step in steps), 0]
    neighbours = zip(points, points[2:], strict=False)
    without_jumps = [
        step
        for step, (before, after) in zip(steps, neighbours, strict=True)
        if step.points <= _JUMP_FACTOR * max(1, before, after)
    ]
    if len(without_jumps) < len(steps):
        return without_jumps
    return sorted(steps, key=lambda step: step.points / max(1, step.replies))[:-1]


def _has_reset(old: Figure, new: Figure, now: float) -> bool:
    fall = old.percent - new.percent
    if fall >= merge.EARLY_RESET:
        return True
    if old.resets_at is None or new.resets_at is None or new.resets_at <= old.resets_at:
        return False
    was_due = old.resets_at <= now
    if forecast.same_window(old.resets_at, new.resets_at):
        return was_due and fall > 0
    return was_due or fall > 0


def _was_overtaken(old: Figure, new: Figure, now: float) -> bool:
    """Return whether the new figure is the older of the two, as happens with parallel requests."""
    if old.resets_at and new.resets_at and new.resets_at < old.resets_at and new.resets_at <= now:
        return True
    return new.percent < old.percent and not _has_reset(old, new, now)
