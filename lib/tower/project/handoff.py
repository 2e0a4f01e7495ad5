"""Reading what a session leaves behind: the handoff's checklist and questions, and the signal."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

OPEN, PARKED, CLOSED = "open", "parked", "closed"
BOXES = {OPEN: " ", PARKED: "~", CLOSED: "x"}
CONTINUE, DONE, BLOCKED = "CONTINUE", "DONE", "BLOCKED"

_STATES = {box: state for state, box in BOXES.items()}
_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,4}[.)])\s+\[([ ~xX])\]\s+(\S.*)")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_FENCE = re.compile(r"\s*(```|~~~)[^`]*$")
_NO_QUESTION = ("", "none", "nothing", "n/a")
_DRESSING = " \t.!*_`'\"#()-:"


class Item(NamedTuple):
    state: str
    text: str


def checklist(handoff: str) -> list[Item]:
    found = (_ITEM.match(line) for line, in_code in _lines(handoff) if not in_code)
    return [Item(_STATES[item[1].lower()], item[2].strip()) for item in found if item]


def counts(items: list[Item]) -> dict[str, int]:
    return {state: sum(item.state == state for item in items) for state in BOXES}


def closed_any(before: str, after: str) -> bool:
    """Rewording an item that was closed already closes nothing."""
    old, new = checklist(before), checklist(after)
    was_closed = {item.text for item in old if item.state == CLOSED}
    was_waiting = {item.text for item in old} - was_closed
    closed = {item.text for item in new if item.state == CLOSED}
    return bool(closed & was_waiting) or len(closed) > len(was_closed)


def questions(handoff: str) -> str:
    """What stands under `## Blocked`."""
    kept, depth = [], 0
    for line, in_code in _lines(handoff):
        heading = None if in_code else _HEADING.match(line)
        if heading and (not depth or len(heading[1]) <= depth):
            depth = len(heading[1]) if heading[2].strip(_DRESSING).lower().startswith("blocked") else 0
        elif depth:
            kept.append(line)
    asked = "\n".join(kept).strip()
    return "" if asked.strip(_DRESSING).lower() in _NO_QUESTION else asked


def signal(text: str) -> str | None:
    """The word, however untidily it was written, provided that it stands alone on the first line."""
    word = text.strip().partition("\n")[0].strip(_DRESSING).upper()
    return word if word in (CONTINUE, DONE, BLOCKED) else None


def _lines(handoff: str) -> Iterator[tuple[str, bool]]:
    fence = ""
    for line in handoff.splitlines():
        if (found := _FENCE.match(line)) and fence in ("", found[1]):
            fence = "" if fence else found[1]
        yield line, bool(fence or found)
