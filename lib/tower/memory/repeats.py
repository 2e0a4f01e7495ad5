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
_NOTICE_AT = 3


def count(state: SessionState, batch: list[ToolCall]) -> bool:
    """Add one reply's calls to the session's count of repeats. Return whether `NOTICE` is now due.

    Identical calls in one batch each count. A batch of different calls counts as one call. A call that waits
    for something is meant to be repeated, so it brings no notice.
    """
    checksums = [text.checksum(call.gist()) for call in batch]
    if len(set(checksums)) == 1:
        checksum = checksums[0]
        added = len(batch)
    else:
        checksum = text.checksum("".join(checksums))
        added = 1

    repeats_before = state.repeats if checksum == state.last_call else 0
    state.last_call = checksum
    state.repeats = repeats_before + added

    has_just_reached_notice = repeats_before < _NOTICE_AT <= state.repeats
    return has_just_reached_notice and not any(call.waits() for call in batch)
