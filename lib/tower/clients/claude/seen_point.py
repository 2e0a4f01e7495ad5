"""What Claude Code itself shows of its compaction point, which outranks what `compaction` expects.

It shows the point in three ways: by the percentage that it gives the statusline, by a remark when it raises
the window, and by compacting. Each function here takes the correction that stood, and returns the one that
stands.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from tower.clients.claude import compaction
from tower.core.json_fields import (
    Json,
    as_count,
    as_object,
    get_str,
)
from tower.core.session_state import ContextUsage, SeenPoint

MARKERS = (b'"compact_boundary"', b"auto-compact window")  # Each record that `after_record` heeds has one.
_FIRST_VERSION_WITH_TELLING_PERCENTAGE = (
    2,
    1,
    358,
)  # Of those measured. Before, it was of the model's window.
_RAISED = r"auto-compact window from \S+ to ([\d.]+[kKmM]?) tokens"
_LEAST_BELIEVABLE = 50_000  # The client also compacts when the API refuses a prompt for its images.


def in_force(seen: SeenPoint | None, expected: int) -> int:
    """Return the point to go by. A correction lapses when the model or the settings change."""
    return seen.tokens if seen and seen.instead_of == expected else expected


def after_percentage(
    seen: SeenPoint | None, expected: int, usage: ContextUsage, percent: float, env: Mapping[str, str]
) -> SeenPoint | None:
    """Heed the statusline's percentage, which is of the compaction window and rounded to a whole number.

    It gives a range of points. If the one in force is outside that range, the range's low end takes its
    place.
    """
    limit = compaction.model_window(usage, env)
    if not 1 <= percent < 100:
        return seen
    smallest = int(100 * usage.tokens / (percent + 0.5))
    largest = int(100 * usage.tokens / (percent - 0.5)) + 1
    if smallest > limit or largest < compaction.SMALLEST_WINDOW:
        return seen
    if largest >= limit and not _may_use_whole_window(usage, expected, limit):
        return seen

    low = compaction.point_of_window(smallest, env)
    high = compaction.point_of_window(largest, env)
    current = in_force(seen, expected)
    compacted_sooner = seen and seen.by_compacting and seen.tokens == current < low
    if low <= current <= high or compacted_sooner:
        return seen
    if low <= expected <= high:
        return None
    return SeenPoint(low, expected)


def after_record(
    seen: SeenPoint | None, expected: int, record: Json, env: Mapping[str, str]
) -> SeenPoint | None:
    """Heed a record of the stream or the transcript. The two spell their fields differently."""
    if record.get("type") != "system":
        return seen
    if record.get("subtype") == "informational":
        raised = re.search(_RAISED, get_str(record, "content"))
        window = raised and compaction.token_count(raised[1])
        return SeenPoint(compaction.point_of_window(window, env), expected) if window else seen
    facts = as_object(record.get("compactMetadata") or record.get("compact_metadata"))
    tokens = as_count(facts.get("preTokens") or facts.get("pre_tokens"))
    if facts.get("trigger") == "auto" and _LEAST_BELIEVABLE <= tokens < in_force(seen, expected):
        return SeenPoint(tokens, expected, by_compacting=True)
    return seen


def _may_use_whole_window(usage: ContextUsage, expected: int, limit: int) -> bool:
    """Return whether a percentage of the model's whole window says anything about compaction."""
    telling = compaction.version_numbers(usage.client_version) >= _FIRST_VERSION_WITH_TELLING_PERCENTAGE
    compacts_by_count = expected < limit
    return telling and compacts_by_count
