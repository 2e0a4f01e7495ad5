"""Reading what a session leaves behind: the handoff's checklist and questions, and the signal."""

from __future__ import annotations

import re
from typing import NamedTuple

from tower.core.enums import StrEnum
from tower.project import outline
from tower.project.blockers import questions as questions
from tower.project.outline import BlockKind
from tower.project.signals import Signal as Signal
from tower.project.signals import WrittenSignal as WrittenSignal
from tower.project.signals import read_signal as read_signal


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
_BOX_AND_TEXT = re.compile(r"\[([ ~xX])\]\s+(\S.*)")


def checklist(handoff: str) -> list[Item]:
    """Return the items of the handoff's checklist. Code and quotations hold none."""
    list_items = [block.text for block in outline.read(handoff).blocks if block.kind is BlockKind.ITEM]
    found = (_BOX_AND_TEXT.match(list_item) for list_item in list_items)
    return [Item(_STATES[item[1].lower()], item[2]) for item in found if item]


def counts(items: list[Item]) -> dict[ItemState, int]:
    return {state: sum(item.state is state for item in items) for state in ItemState}


def closed_any(before: str, after: str) -> bool:
    """Return whether the handoff `after` closes an item. Rewording a closed item closes nothing."""
    old_items = checklist(before)
    was_closed = {item.text for item in old_items if item.state is ItemState.CLOSED}
    was_not_closed = {item.text for item in old_items} - was_closed
    is_closed = {item.text for item in checklist(after) if item.state is ItemState.CLOSED}
    return bool(is_closed & was_not_closed) or len(is_closed) > len(was_closed)
