"""Noticing that the model makes the same call, and gets the same result, again and again."""

from __future__ import annotations

from tower.clients.hook_protocol import ToolCall
from tower.core import text
from tower.core.notices import PREFIX
from tower.core.session_state import SessionState

NOTICE = (
    f"{PREFIX} The same call has given the same result three times running. "
    "Repeating it is unlikely to help; try another approach."
)
_ENOUGH = 3


def count(marks: SessionState, batch: list[ToolCall]) -> bool:
    """Add one reply's calls to the count. True when that makes three."""
    prints = [text.checksum(call.gist()) for call in batch]
    alike = len(set(prints)) == 1
    this = prints[0] if alike else text.checksum("".join(prints))
    before = marks.repeats if this == marks.last_call else 0
    marks.last_call, marks.repeats = this, before + (len(prints) if alike else 1)
    return before < _ENOUGH <= marks.repeats and not any(call.waits() for call in batch)
