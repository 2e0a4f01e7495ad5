"""What the model is told of the two walls, and when.

A notice states a figure and what follows from it, calmly: a shouted order is refused as prompt injection, and
"stop now" makes an agent drop its work. The figure is a percentage, since a countdown of tokens makes some
models trim their work. A notice stays in the history, so a level is said once, and so is its end.
"""

from __future__ import annotations

from tower.core import forecast, merge, quota, text, times
from tower.core.fast_typing import NamedTuple
from tower.core.loop_terms import Levels
from tower.core.quota import FIVE_HOUR, Reading
from tower.core.session_state import LastNotice

PREFIX = "[tower]"
LONGEST = 300
INFORM, CAUTION, HANDOFF = 1, 2, 3
URGENT, CRITICAL = 1, 2
MAIN, SUBAGENT, LOOP = "main", "subagent", "loop"

_WEEKLY_STEP = 5
_NO_ACTION = "No action needed."
_NO_AGENTS = "Avoid starting new parallel agents."
_SMALL_STEPS = "Finish this step before starting a large one."
_SHORT_TASK = "Keep your task short and report back soon."
_NO_LARGE_STEP = "Start no large step, and report back soon."
_WRAP_UP = "Finish this step and report back with what you have."
_WRITE_HANDOFF = "Write a handoff to .tower/notes/ if you have not yet, and carry on."
_SAVE_NOTES = (
    "Save notes to .tower/notes/ and carry on, and tell the user that this is a good moment for /compact."
)
_END = "Write .tower/handoff.md and .tower/signal, then end this session"
_STILL_END = "The request to hand off and end stands."
_STILL_REPORT_BACK = "The request to report back stands."

# The advice at each level, lowest first. A session can skip a level, so each repeats those below it.
_QUOTA_ADVICE: dict[str, tuple[str, ...]] = {
    MAIN: (_NO_ACTION, _NO_AGENTS, f"{_NO_AGENTS} {_WRITE_HANDOFF}"),
    SUBAGENT: (_NO_ACTION, _SHORT_TASK, f"{_SHORT_TASK} {_WRAP_UP}"),
    LOOP: (_NO_ACTION, _NO_AGENTS, f"{_NO_AGENTS} {_END}; the loop starts the next one when there is room."),
}
_CONTEXT_ADVICE: dict[str, tuple[str, ...]] = {
    MAIN: (_SMALL_STEPS, f"{_SMALL_STEPS} {_SAVE_NOTES}"),
    SUBAGENT: (_NO_LARGE_STEP, f"{_NO_LARGE_STEP} {_WRAP_UP}"),
    LOOP: (
        _SMALL_STEPS,
        f"{_SMALL_STEPS} {_END}; a fresh one keeps more from your handoff than from a summary.",
    ),
}


class Policy(NamedTuple):
    """Who is listening, and from which percentages. A loop's levels replace the highest of each kind."""

    audience: str
    quota_at: tuple[float, float, float]
    context_at: tuple[float, float]
    forecast: bool = True
    loop: Levels | None = None
    to_root: str = ""  # What has to go before a path in the project.
    asked_to_end: bool = False  # The other wall is at its highest level, and the listener knows.

    def advice(self, table: dict[str, tuple[str, ...]], level: int) -> str:
        """Return what to do at this level. After a request to end, nothing may contradict it."""
        levels = table[self.audience]
        if self.asked_to_end and level < len(levels) and self.audience != MAIN:
            return _STILL_END if self.audience == LOOP else _STILL_REPORT_BACK
        if not level:
            return ""
        return levels[level - 1].replace(".tower/", f"{self.to_root}.tower/")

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
    counts: str = ""  # For the person alone.


def _level(percent: float, thresholds: tuple[float, ...]) -> int:
    return max((level for level, at in enumerate(thresholds, 1) if percent >= at), default=0)


def of_quota(
    title: str,
    stored: dict[str, Reading],
    told: dict[str, LastNotice],
    policy: Policy,
    now: float,
    *,
    prompt: bool,
) -> tuple[Notice | None, dict[str, LastNotice]]:
    """The notice that is due with a prompt or in mid-turn, and what the model will then have been told."""
    readings = quota.current(stored, now)
    reset = [window for window, last in told.items() if _has_reset(last, readings.get(window), now)]
    holding = {window: last for window, last in told.items() if window not in reset}
    high = {
        window: LastNotice(level, reading.percent, reading.resets_at)
        for window, reading in readings.items()
        if (level := policy.quota_level(window, reading.percent))
    }
    news = any(window not in holding or it.level > holding[window].level for window, it in high.items())
    again = prompt and any(_bears_repeating(window, it, holding.get(window)) for window, it in high.items())
    if not (news or again or (reset and not prompt)):
        return None, told

    level = max((it.level for it in high.values()), default=0)
    lines = _wordings(title, readings, high, reset, policy, now)
    line = next((line for line in lines if len(line) <= LONGEST), lines[-1])
    for window, it in high.items():
        holding[window] = it._replace(level=max(it.level, holding.get(window, it).level))
    return Notice(line, news or bool(reset), level == HANDOFF), holding


def _wordings(
    title: str,
    readings: dict[str, Reading],
    high: dict[str, LastNotice],
    reset: list[str],
    policy: Policy,
    now: float,
) -> list[str]:
    """Return the notice at several lengths, longest first. The advice is whole in each."""
    level = max((told.level for told in high.values()), default=0)
    highest = [window for window, told in high.items() if told.level == level]
    every = quota.with_usual_windows(readings)

    def wording(preface: str, shown: list[str], in_detail: list[str]) -> str:
        figures = [
            _figure(window, readings.get(window), window in in_detail, policy, now) for window in shown
        ]
        parts = (
            PREFIX,
            preface,
            f"{title} usage: {', '.join(figures)}.",
            policy.advice(_QUOTA_ADVICE, level),
        )
        return " ".join(filter(None, parts))

    preface = _reset_text(reset)
    return [
        wording(preface, every, list(high)),
        wording(preface, every, highest),
        wording(preface, every, []),
        wording("", every, []),
        wording("", highest[:1] or every, []),
    ]


def _has_reset(last: LastNotice, reading: Reading | None, now: float) -> bool:
    if reading is None:
        return last.resets_at is not None and last.resets_at <= now
    fell = reading.percent <= last.percent - merge.EARLY_RESET
    return fell or not forecast.same_window(last.resets_at, reading.resets_at)


def _bears_repeating(window: str, present: LastNotice, last: LastNotice | None) -> bool:
    """The weekly window stays high for days, so it is repeated only as it climbs."""
    if window == FIVE_HOUR or last is None:
        return True
    return present.percent // _WEEKLY_STEP > last.percent // _WEEKLY_STEP


def _reset_text(reset: list[str]) -> str:
    if not reset:
        return ""
    if sorted(reset) == sorted(quota.WINDOWS):
        return "Both windows have reset, so earlier usage notices no longer apply."
    names = " and ".join(map(quota.label, reset))
    if len(reset) > 1:
        return f"The {names} windows have reset, so earlier notices of them no longer apply."
    return f"The {names} window has reset, so earlier notices of it no longer apply."


def _figure(window: str, reading: Reading | None, in_detail: bool, policy: Policy, now: float) -> str:
    if reading is None:
        return f"{quota.label(window)} UNKNOWN"
    details = []
    if in_detail and reading.resets_at:
        details.append(
            f"resets {times.clock(reading.resets_at, now)}, in {times.span(reading.resets_at - now)}"
        )
    if in_detail and policy.forecast and (pace := forecast.phrase(window, reading, now)):
        details.append(pace)
    if now - reading.seen_at > quota.STALE_AFTER:
        details.append(f"{times.span(now - reading.seen_at)} old")
    figure = f"{quota.label(window)} {quota.percent_text(reading.percent)}"
    return f"{figure} ({'; '.join(details)})" if details else figure


def of_context(tokens: int, point: int, told: int, policy: Policy) -> tuple[Notice | None, int]:
    """The notice that is due, and the level that the model will then have been told in this climb."""
    level = policy.context_level(tokens, point)
    # A fall of ten points, as after /rewind or a change of model, starts a new climb too.
    told = min(told, policy.context_level(tokens + point // 10, point))
    if level <= told:
        return None, told
    advice = policy.advice(_CONTEXT_ADVICE, level)
    name = "CRITICAL" if level == CRITICAL else "URGENT"
    share = quota.percent_text(100 * tokens / point)
    line = f"{PREFIX} {name}: context is at {share} of the compaction point. {advice}"
    counts = f"({text.tokens(tokens)} of {text.tokens(point)} tokens)"
    return Notice(line, asks_to_write=level == CRITICAL, counts=counts), level
