"""Reading what a session leaves behind: the handoff's checklist and questions, and the signal."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tower.core.enums import StrEnum


class Signal(StrEnum):
    """The word with which a session says what should happen next."""

    CONTINUE = "CONTINUE"
    DONE = "DONE"
    BLOCKED = "BLOCKED"


class ItemState(StrEnum):
    OPEN = "open"
    PARKED = "parked"  # It waits for an answer from the user.
    CLOSED = "closed"


class Item(NamedTuple):
    """One line of the checklist."""

    state: ItemState
    text: str


BOXES = {ItemState.OPEN: " ", ItemState.PARKED: "~", ItemState.CLOSED: "x"}

_STATES = {box: state for state, box in BOXES.items()}
_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,4}[.)])\s+\[([ ~xX])\]\s+(\S.*)")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_FENCE = re.compile(r"\s*(```|~~~)[^`]*$")
_NO_QUESTION = ("", "none", "nothing", "n/a")
_DECORATION = " \t.!*_`'\"#()-:"


def checklist(handoff: str) -> list[Item]:
    """Return the items of the handoff's checklist. Code and quotations hold none."""
    found = (_ITEM.match(line) for line, in_code in _lines(handoff) if not in_code)
    return [Item(_STATES[item[1].lower()], item[2].strip()) for item in found if item]


def counts(items: list[Item]) -> dict[ItemState, int]:
    return {state: sum(item.state is state for item in items) for state in ItemState}


def closed_any(before: str, after: str) -> bool:
    """Return whether the handoff `after` closes an item. Rewording a closed item closes nothing."""
    old_items = checklist(before)
    was_closed = {item.text for item in old_items if item.state is ItemState.CLOSED}
    was_not_closed = {item.text for item in old_items} - was_closed
    is_closed = {item.text for item in checklist(after) if item.state is ItemState.CLOSED}
    return bool(is_closed & was_not_closed) or len(is_closed) > len(was_closed)


def questions(handoff: str) -> str:
    """Return the text under `## Blocked`."""
    kept, depth = [], 0
    for line, in_code in _lines(handoff):
        heading = None if in_code else _HEADING.match(line)
        if heading and (not depth or len(heading[1]) <= depth):
            depth = len(heading[1]) if heading[2].strip(_DECORATION).lower().startswith("blocked") else 0
        elif depth:
            kept.append(line)
    asked = "\n".join(kept).strip()
    return "" if asked.strip(_DECORATION).lower() in _NO_QUESTION else asked


def signal(written: str) -> Signal | None:
    """Return the signal, however untidily it was written, if it stands alone on the first line."""
    first_line = written.strip().partition("\n")[0]
    return Signal.__members__.get(first_line.strip(_DECORATION).upper())


def _lines(handoff: str) -> Iterator[tuple[str, bool]]:
    fence = ""
    for line in handoff.splitlines():
        if (found := _FENCE.match(line)) and fence in ("", found[1]):
            fence = "" if fence else found[1]
        yield line, bool(fence or found)
