"""What the model is told of the two walls, and when.

A notice states a figure and what follows from it, calmly: a shouted order is refused as prompt injection, and
"stop now" makes an agent drop its work. It stays in the history, so a level is said once, and so is its end.
"""

from __future__ import annotations

from tower.core import forecast, quota, text, times
from tower.core.light import NamedTuple
from tower.core.loop_terms import Levels
from tower.core.marks import Told
from tower.core.quota import FIVE_HOUR, LABELS, WINDOWS, Reading

PREFIX = "[tower]"
LONGEST = 300
INFORM, CAUTION, HANDOFF = 1, 2, 3
URGENT, CRITICAL = 1, 2
MAIN, SUBAGENT, LOOP = "main", "subagent", "loop"

_WEEKLY_STEP = 5
_EARLY_RESET = 20  # A fall of so many points is no jitter.
_END = "Write .tower/handoff.md and .tower/signal, then end this session"
_NO_ACTION, _NO_AGENTS = "No action needed.", "Avoid starting new parallel agents."
_SMALL_STEPS = "Finish this step before starting a large one."
_REPORT_BACK = "Finish this step and report back soon with what you have."
_QUOTA_ADVICE: dict[str, tuple[str, ...]] = {
    MAIN: (_NO_ACTION, _NO_AGENTS, "Write a handoff to .tower/notes/ if you have not yet, and carry on."),
    SUBAGENT: (_NO_ACTION, "Keep your task short and report back soon.", _REPORT_BACK),
    LOOP: (_NO_ACTION, _NO_AGENTS, f"{_END}; the loop starts the next one when there is room."),
}
_CONTEXT_ADVICE: dict[str, tuple[str, ...]] = {
    MAIN: (
        _SMALL_STEPS,
        "Save notes to .tower/notes/ and carry on, "
        "and tell the user that this is a good moment for /compact.",
    ),
    SUBAGENT: ("Start no large step, and report back soon.", _REPORT_BACK),
    LOOP: (_SMALL_STEPS, f"{_END}; a fresh one keeps more from your handoff than from a summary."),
}


class Policy(NamedTuple):
    """Who is listening, and from which percentages. A loop's levels replace the highest of each kind."""

    audience: str
    quota_at: tuple[float, float, float]
    context_at: tuple[float, float]
    forecast: bool = True
    loop: Levels | None = None
    to_root: str = ""  # What has to go before a path in the project.

    def advice(self, table: dict[str, tuple[str, ...]], level: int) -> str:
        return table[self.audience][level - 1].replace(".tower/", f"{self.to_root}.tower/") if level else ""

    def quota_level(self, window: str, percent: float) -> int:
        level = _level(percent, self.quota_at)
        if self.loop is None:
            return level
        return HANDOFF if self.loop.pause(window, percent) else min(level, CAUTION)

    def context_level(self, tokens: int, point: int) -> int:
        critical_at = self.loop.context if self.loop else self.context_at[1]
        return _level(100 * tokens / point, (self.context_at[0], critical_at))


class Notice(NamedTuple):
    line: str
    news: bool = True  # A new level, which the person sees too.
    asks_to_write: bool = False


def _level(percent: float, thresholds: tuple[float, ...]) -> int:
    return max((level for level, at in enumerate(thresholds, 1) if percent >= at), default=0)


def of_quota(
    title: str, stored: dict[str, Reading], told: dict[str, Told], policy: Policy, now: float, *, prompt: bool
) -> tuple[Notice | None, dict[str, Told]]:
    """The notice that is due with a prompt or in mid-turn, and what the model will then have been told."""
    readings = quota.current(stored, now)
    reset = [window for window, last in told.items() if _has_reset(last, readings.get(window), now)]
    holding = {window: last for window, last in told.items() if window not in reset}
    high = {
        window: Told(level, reading.percent, reading.resets_at)
        for window, reading in readings.items()
        if (level := policy.quota_level(window, reading.percent))
    }
    news = any(window not in holding or it.level > holding[window].level for window, it in high.items())
    again = prompt and any(_bears_repeating(window, it, holding.get(window)) for window, it in high.items())
    if not (news or again or (reset and not prompt)):
        return None, told

    level = max((it.level for it in high.values()), default=0)
    advice = policy.advice(_QUOTA_ADVICE, level)
    for detail in (set(high), {window for window, it in high.items() if it.level == level}, set()):
        figures = ", ".join(_figure(it, readings.get(it), it in detail, policy, now) for it in WINDOWS)
        line = " ".join(filter(None, (PREFIX, _reset_text(reset), f"{title} usage: {figures}.", advice)))
        if len(line) <= LONGEST:
            break
    for window, it in high.items():
        holding[window] = it._replace(level=max(it.level, holding.get(window, it).level))
    return Notice(line, news or bool(reset), level == HANDOFF), holding


def _has_reset(last: Told, reading: Reading | None, now: float) -> bool:
    if reading is None:
        return last.resets_at is not None and last.resets_at <= now
    fell = reading.percent <= last.percent - _EARLY_RESET
    return fell or not forecast.same_window(last.resets_at, reading.resets_at)


def _bears_repeating(window: str, present: Told, last: Told | None) -> bool:
    """The weekly window stays high for days, so it is repeated only as it climbs."""
    if window == FIVE_HOUR or last is None:
        return True
    return present.percent // _WEEKLY_STEP > last.percent // _WEEKLY_STEP


def _reset_text(reset: list[str]) -> str:
    if len(reset) > 1:
        return "Both windows have reset, so earlier usage notices no longer apply."
    return "".join(
        f"The {LABELS[it]} window has reset, so earlier notices of it no longer apply." for it in reset
    )


def _figure(window: str, reading: Reading | None, in_detail: bool, policy: Policy, now: float) -> str:
    if reading is None:
        return f"{LABELS[window]} UNKNOWN"
    details = []
    if in_detail and reading.resets_at:
        details.append(
            f"resets {times.clock(reading.resets_at, now)}, in {times.span(reading.resets_at - now)}"
        )
    if in_detail and policy.forecast and (pace := forecast.phrase(window, reading, now)):
        details.append(pace)
    if now - reading.seen_at > quota.STALE_AFTER:
        details.append(f"{times.span(now - reading.seen_at)} old")
    figure = f"{LABELS[window]} {quota.percent_text(reading.percent)}"
    return f"{figure} ({'; '.join(details)})" if details else figure


def of_context(tokens: int, point: int, told: int, policy: Policy) -> tuple[Notice | None, int]:
    """The notice that is due, and the level that the model will then have been told in this climb."""
    level = policy.context_level(tokens, point)
    # A fall of ten points, as after /rewind or a change of model, starts a new climb too.
    told = min(told, policy.context_level(tokens + point // 10, point))
    if level <= told:
        return None, told
    advice = policy.advice(_CONTEXT_ADVICE, level)
    line = (
        f"{PREFIX} {'CRITICAL' if level == CRITICAL else 'URGENT'}: context is at "
        f"{quota.percent_text(100 * tokens / point)} of the compaction point "
        f"({text.tokens(tokens)} of {text.tokens(point)} tokens). {advice}"
    )
    return Notice(line, asks_to_write=level == CRITICAL), level
