"""Changing a JSON text so that it holds a new value, while all that did not change keeps its spelling."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

_SPACE = " \t\r\n"
_GAP = re.compile(f"[{_SPACE}]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class _Layout:
    """How new values are spelt at one place in the text."""

    newline: str  # Empty where everything stands on one line.
    step: str
    space: str  # After a colon, and after a comma within a line.
    margin: str = ""

    def spell(self, value: object) -> str:
        separators = ("," if self.newline else f",{self.space}", f":{self.space}")
        indent = self.step if self.newline else None
        text = json.dumps(value, indent=indent, separators=separators, ensure_ascii=False)
        text = _SURROGATE.sub(lambda lone: f"\\u{ord(lone[0]):04x}", text)
        return text.replace("\n", self.newline + self.margin)

    def after(self, gap: str) -> _Layout:
        """The layout of a member that follows the white space `gap`."""
        margin = gap.lstrip(" \t").lstrip("\r\n").rpartition("\n")[2]
        return replace(self, margin=margin) if gap.strip(" \t") else replace(self, newline="")


@dataclass(frozen=True)
class _Member:
    """One entry of an object or an array, as it is written."""

    gap: str
    key: str | None
    label: str  # The key and its colon.
    source: str
    tail: str = ""  # White space before the comma.


def revise(text: str, value: object) -> str:
    """`text`, which is valid JSON or blank, with the least change that makes it hold `value`."""
    source = text.strip(_SPACE)
    newline = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
    if not source:
        return _Layout(newline, "  ", " ").spell(value) + newline
    indented = re.search(r"[\r\n]([ \t]*)\"", source)
    one_line = not indented and '"' in source
    tight = re.search(r'":(?! )', source) and '": ' not in source
    layout = _Layout("" if one_line else newline, indented[1] if indented else "  ", "" if tight else " ")
    return text.replace(source, _revised(source, value, layout), 1)


def _revised(source: str, new: Any, layout: _Layout) -> str:
    old = json.loads(source)
    if old == new:
        return source
    if not (old and new and type(old) is type(new) and isinstance(new, dict | list)):
        return layout.spell(new)
    members = _members(source)
    gap = members[-1].gap or layout.space
    written = []
    for member, key, value in _by_key(members, new) if isinstance(new, dict) else _by_place(members, new):
        if member is None:
            label = "" if key is None else f"{layout.spell(key)}:{layout.space}"
            member = _Member(gap, key, label, layout.after(gap).spell(value))
        elif value is not _SHADOWED:
            member = replace(member, source=_revised(member.source, value, layout.after(member.gap)))
        written.append(member)
    written[0] = replace(written[0], gap=members[0].gap)
    closing = source[len(source[:-1].rstrip(_SPACE)) :]
    return (
        source[0]
        + ",".join(it.gap + it.label + it.source + it.tail for it in written).rstrip(_SPACE)
        + closing
    )


_SHADOWED = object()  # Of two members with one key the last counts, so the first stays as it is.
_Pairs = list[tuple[_Member | None, str | None, Any]]


def _by_key(members: list[_Member], new: dict[str, Any]) -> _Pairs:
    last = {member.key: member for member in members}
    kept: _Pairs = [
        (it, it.key, new[it.key] if it is last[it.key] else _SHADOWED) for it in members if it.key in new
    ]
    return kept + [(None, key, value) for key, value in new.items() if key not in last]


def _by_place(members: list[_Member], new: list[Any]) -> _Pairs:
    before, after = [repr(json.loads(it.source)) for it in members], [repr(it) for it in new]
    return [
        (member, None, new[index])
        for _, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes()
        for member, index in zip_longest(members[start:end], range(first, last))
        if index is not None
    ]


def _members(source: str) -> list[_Member]:
    """The members of an object or array that has some."""
    members, position = [], 1
    while position < len(source):
        start = begin = _skip(source, position)
        key = None
        if source[0] == "{":
            key, colon = _decode(source, start)
            begin = _skip(source, _skip(source, colon) + 1)
        end = _decode(source, begin)[1]
        comma = _skip(source, end)
        tail = source[end:comma] if source[comma] == "," else ""
        members.append(_Member(source[position:start], key, source[start:begin], source[begin:end], tail))
        position = comma + 1
    return members


def _skip(source: str, position: int) -> int:
    gap = _GAP.match(source, position)
    return gap.end() if gap else position
