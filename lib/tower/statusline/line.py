"""Drawing the statusline.

The line is a row of segments. Each segment has a wording for each of four lengths, and `render` uses the
longest length at which the whole row fits the terminal.
"""

from __future__ import annotations

from tower.core import forecast, quota, text, times
from tower.core.fast_typing import NamedTuple, assert_never
from tower.core.notices import ContextLevel, Policy, QuotaLevel
from tower.core.quota import FIVE_HOUR, SEVEN_DAY, Reading

# The terminal's codes for colours.
_PLAIN = "0"
_DIM = "2"
_GREEN = "32"
_YELLOW = "33"
_RED = "31"
_BOLD_RED = "1;31"

_SEPARATOR = " · "
_SHORT_LABELS = {FIVE_HOUR: "5h", SEVEN_DAY: "7d"}
_LENGTH_COUNT = 4
_MAX_MODEL_LENGTH = 30
_MAX_FAULT_LENGTH = 60
_LAST_NARROW_CHARACTER = "\u10ff"


class Segment(NamedTuple):
    wordings: tuple[str, str, str, str]  # Longest first. Where one is empty, the segment is left out.
    colour: str


def draw_model(name: str) -> Segment:
    name = text.one_line(name, _MAX_MODEL_LENGTH)
    return Segment((name, name, "", ""), _PLAIN)


def draw_context(tokens: int | None, point: int | None, policy: Policy) -> Segment:
    if tokens is None or not point:
        return Segment(("context UNKNOWN", "ctx UNKNOWN", "", ""), _DIM)
    share = quota.percent_text(100 * tokens / point)
    full = f"context {share} ({text.tokens(tokens)}/{text.tokens(point)})"
    short = f"ctx {share}"
    return Segment((full, short, short, short), _context_colour(policy.context_level(tokens, point)))


def draw_window(window: str, reading: Reading | None, policy: Policy, now: float) -> Segment:
    label = quota.label(window)
    short_label = _shorten_label(window)
    if reading is None:
        short = f"{short_label} UNKNOWN"
        return Segment((f"{label} UNKNOWN", short, short, f"{short_label} ?"), _DIM)

    time_left = ""
    resets_in = ""
    if reading.resets_at:
        time_left = times.span(reading.resets_at - now)
        resets_in = f"resets in {time_left}"
    age = ""
    if now - reading.seen_at > quota.STALE_AFTER:
        age = f"{times.span(now - reading.seen_at)} old"
    pace = ""
    if policy.forecast:
        pace = forecast.phrase(window, reading, now) or ""
    _, _, full_by = pace.rpartition(", ")  # The end of "at this pace, full by 13:40".

    used = quota.percent_text(reading.percent)
    wordings = (
        _add_details(f"{label} {used}", resets_in, pace, age),
        _add_details(f"{short_label} {used}", time_left, full_by, age),
        _add_details(f"{short_label} {used}", time_left, age),
        _add_details(f"{short_label} {used}", age),
    )
    return Segment(wordings, _quota_colour(policy.quota_level(window, reading.percent)))


def draw_fault(message: str) -> Segment:
    full = f"tower: {text.one_line(message, _MAX_FAULT_LENGTH)}"
    return Segment((full, "tower: fault", "tower: fault", ""), _RED)


def _quota_colour(level: QuotaLevel) -> str:
    if level == "none":
        return _GREEN
    if level == "inform":
        return _YELLOW
    if level == "caution":
        return _RED
    if level == "handoff":
        return _BOLD_RED
    assert_never(level)


def _context_colour(level: ContextLevel) -> str:
    if level == "none":
        return _GREEN
    if level == "urgent":
        return _YELLOW
    if level == "critical":
        return _BOLD_RED
    assert_never(level)


def _shorten_label(window: str) -> str:
    """Return "5h", "7d", or for a model's own window a label such as "Fable 7d"."""
    period = quota.period_of(window)
    return quota.label(window).replace(quota.LABELS[period], _SHORT_LABELS[period])


def _add_details(figure: str, *details: str) -> str:
    """Return the figure, followed in brackets by the details that are not empty."""
    joined = "; ".join(detail for detail in details if detail)
    return f"{figure} ({joined})" if joined else figure


def render(segments: list[Segment], columns: int, *, coloured: bool) -> str:
    """Return the fullest line that fits in so many columns."""
    pieces = []
    for wording, colour in _fit(segments, columns):
        piece = wording[:columns]
        if coloured:
            piece = f"\033[{colour}m{piece}\033[{_PLAIN}m"
        pieces.append(piece)
    return _SEPARATOR.join(pieces)


def _fit(segments: list[Segment], columns: int) -> list[tuple[str, str]]:
    """Return the wording and the colour of each segment to show."""
    for length in range(_LENGTH_COUNT):
        row = [(wordings[length], colour) for wordings, colour in segments if wordings[length]]
        if _measure(row) <= columns:
            return row

    # Even the shortest wordings are too wide. Drop segments from either side of the 5-hour window.
    while len(row) > 1 and _measure(row) > columns:
        first_wording, _ = row[0]
        if first_wording.startswith(_SHORT_LABELS[FIVE_HOUR]):
            del row[-1]
        else:
            del row[0]
    return row


def _measure(row: list[tuple[str, str]]) -> int:
    """Return a row's width. A character that may be wide counts as two cells, so that the row surely fits."""
    line = _SEPARATOR.join(wording for wording, _ in row)
    wide_characters = [character for character in line if character > _LAST_NARROW_CHARACTER]
    return len(line) + len(wide_characters)
