"""Noticing that the model makes the same call, and gets the same result, again and again."""

from __future__ import annotations

import re
import zlib

from tower.clients.hook_call import ToolCall
from tower.core import loose
from tower.core.marks import Marks
from tower.core.notices import PREFIX

NOTICE = (
    f"{PREFIX} The same call has given the same result three times running. "
    "Repeating it is unlikely to help; try another approach."
)
_ENOUGH = 3
_WAITING_TOOLS = ("Sleep", "TaskOutput", "BashOutput", "Monitor", "ScheduleWakeup")
_WAITING = r"(?<![\w./])(?:sleep|wait|watch)(?![\w./])|wait[-_]?for"


def count(marks: Marks, batch: list[ToolCall]) -> bool:
    """Add one reply's calls to the count. True when that makes three."""
    prints = [_fingerprint(call) for call in batch]
    alike = len(set(prints)) == 1
    this = prints[0] if alike else _crc(prints)
    before = marks.repeats if this == marks.last_call else 0
    marks.last_call, marks.repeats = this, before + (len(prints) if alike else 1)
    return before < _ENOUGH <= marks.repeats and not any(map(_waits, batch))


def _fingerprint(call: ToolCall) -> str:
    """The model's description of a call varies, and so does the name of the file with a long result."""
    arguments = sorted((name, repr(value)) for name, value in call.input.items() if name != "description")
    result = repr(call.result)
    if "/tool-results/" in result:
        result = re.sub(r"/tool-results/[\w.-]+", "", result)
    return _crc((call.name, arguments, result))


def _crc(value: object) -> str:
    return f"{zlib.crc32(repr(value).encode()):08x}"


def _waits(call: ToolCall) -> bool:
    named = call.name in _WAITING_TOOLS or "wait" in call.name.lower()
    return named or re.search(_WAITING, loose.text(call.input.get("command"))) is not None
