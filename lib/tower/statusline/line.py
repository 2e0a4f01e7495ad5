"""The line itself. Each segment has several lengths, and the longest set that fits is shown."""

from __future__ import annotations

from tower.core import forecast, quota, text, times
from tower.core.fast_typing import NamedTuple
from tower.core.notices import Policy
from tower.core.quota import FIVE_HOUR, SEVEN_DAY, Reading

_SHORT = {FIVE_HOUR: "5h", SEVEN_DAY: "7d"}
_GREEN, _YELLOW, _RED, _ALARM, _DIM, _PLAIN = "32", "33", "31", "1;31", "2", "0"
_QUOTA_COLOURS = (_GREEN, _YELLOW, _RED, _ALARM)
_CONTEXT_COLOURS = (_GREEN, _YELLOW, _ALARM)
_GAP = " · "


class Segment(NamedTuple):
    forms: tuple[str, str, str, str]  # Longest first. An empty one is left out.
    colour: str


def model(name: str) -> Segment:
    name = text.one_line(name, 30)
    return Segment((name, name, "", ""), _PLAIN)


def context(tokens: int | None, point: int, policy: Policy) -> Segment:
    if tokens is None:
        return Segment(("context UNKNOWN", "ctx UNKNOWN", "", ""), _DIM)
    share, counts = quota.percent_text(100 * tokens / point), f"{text.tokens(tokens)}/{text.tokens(point)}"
    forms = (f"context {share} ({counts})", f"ctx {share}", f"ctx {share}", f"ctx {share}")
    return Segment(forms, _CONTEXT_COLOURS[policy.context_level(tokens, point)])


def window(name: str, reading: Reading | None, policy: Policy, now: float) -> Segment:
    label = quota.label(name)
    short = _SHORT.get(name) or label.replace(quota.LABELS[SEVEN_DAY], _SHORT[SEVEN_DAY])
    if reading is None:
        return Segment((f"{label} UNKNOWN", f"{short} UNKNOWN", f"{short} UNKNOWN", f"{short} ?"), _DIM)
    used = quota.percent_text(reading.percent)
    left = times.span(reading.resets_at - now) if reading.resets_at else ""
    age = f"{times.span(now - reading.seen_at)} old" if now - reading.seen_at > quota.STALE_AFTER else ""
    pace = (policy.forecast and forecast.phrase(name, reading, now)) or ""
    forms = (
        _with(f"{label} {used}", left and f"resets in {left}", pace, age),
        _with(f"{short} {used}", left, pace.rpartition(", ")[2], age),
        _with(f"{short} {used}", left, age),
        _with(f"{short} {used}", age),
    )
    return Segment(forms, _QUOTA_COLOURS[policy.quota_level(name, reading.percent)])


def _with(figure: str, *details: str) -> str:
    return f"{figure} ({'; '.join(filter(None, details))})" if any(details) else figure


def fault(words: str) -> Segment:
    return Segment((f"tower: {text.one_line(words, 60)}", "tower: fault", "tower: fault", ""), _RED)


def render(segments: list[Segment], columns: int, coloured: bool) -> str:
    for length in range(4):
        shown = [(segment.forms[length], segment.colour) for segment in segments if segment.forms[length]]
        if _width(shown) <= columns:
            break
    while len(shown) > 1 and _width(shown) > columns:  # The 5-hour window is the last to go.
        del shown[0 if not shown[0][0].startswith(_SHORT[FIVE_HOUR]) else -1]
    painted = (
        f"\033[{colour}m{words[:columns]}\033[0m" if coloured else words[:columns] for words, colour in shown
    )
    return _GAP.join(painted)


def _width(shown: list[tuple[str, str]]) -> int:
    """Anything beyond Latin script is given two cells, which errs on the side of fitting."""
    return sum(1 + (character > "\u10ff") for character in _GAP.join(words for words, _ in shown))
