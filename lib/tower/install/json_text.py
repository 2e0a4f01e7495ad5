"""Editing a JSON text so that it holds a new value, while all that did not change keeps its formatting.

Parsing a user's file and dumping it again would reformat the whole file. `revise` instead walks the old text
and the new value together:

- A value that did not change keeps its text.
- An object or an array that changed is cut into its members, each with the white space around it. Members
  that stay are revised in turn, and new members copy the white space of the last old one.
- Any other value is dumped afresh, in the layout of the text around it.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from tower.clients.settings_file import JSON_WHITESPACE

_DEFAULT_INDENT = "  "
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _JsonLayout:
    """How to format a new value at one place in the text."""

    newline: str  # Empty where everything is on one line.
    indent: str  # One level of indentation.
    space: str  # What follows a colon, and a comma within a line.
    margin: str = ""  # The indentation of the line on which the value starts.

    def dump(self, value: object) -> str:
        colon = f":{self.space}"
        if self.newline:
            text = json.dumps(value, indent=self.indent, separators=(",", colon), ensure_ascii=False)
        else:
            text = json.dumps(value, separators=(f",{self.space}", colon), ensure_ascii=False)
        text = _LONE_SURROGATE.sub(_escape, text)  # No encoding can hold one unescaped.
        return text.replace("\n", self.newline + self.margin)

    def for_member_after(self, whitespace: str) -> _JsonLayout:
        """Return the layout for a member that follows this white space."""
        if "\n" not in whitespace and "\r" not in whitespace:
            return replace(self, newline="")
        lines = re.split("[\r\n]", whitespace)
        return replace(self, margin=lines[-1])


@dataclass(frozen=True)
class _JsonMember:
    """One member of an object or an array, as it is written."""

    space_before: str
    key: str | None  # None in an array.
    key_text: str  # The key and its colon. Empty in an array.
    value_text: str
    space_before_comma: str = ""

    def text(self) -> str:
        return self.space_before + self.key_text + self.value_text + self.space_before_comma


def revise(text: str, value: object) -> str:
    """Return `text` with the least change that makes it hold `value`. `text` is valid JSON, or blank."""
    newline = _detect_newline(text)
    value_text = text.strip(JSON_WHITESPACE)
    if not value_text:
        return _JsonLayout(newline, _DEFAULT_INDENT, " ").dump(value) + newline
    layout = _detect_layout(value_text, newline)
    return text.replace(value_text, _revise_value(value_text, value, layout), 1)


def _detect_newline(text: str) -> str:
    for newline in ("\r\n", "\n", "\r"):
        if newline in text:
            return newline
    return "\n"


def _detect_layout(text: str, newline: str) -> _JsonLayout:
    has_keys = '"' in text
    is_compact = '":' in text and '": ' not in text
    space = "" if is_compact else " "
    if first_indented_key := re.search(r'[\r\n](?P<indent>[ \t]*)"', text):
        return _JsonLayout(newline, first_indented_key["indent"], space)
    if has_keys:  # No key starts a line, so the user keeps the file on one line.
        return _JsonLayout("", _DEFAULT_INDENT, space)
    return _JsonLayout(newline, _DEFAULT_INDENT, space)


def _revise_value(old_text: str, new: object, layout: _JsonLayout) -> str:
    old = json.loads(old_text)
    if old == new:
        return old_text
    if not old or not new:  # An empty object or array has no member to keep or to imitate.
        return layout.dump(new)
    if isinstance(old, dict) and isinstance(new, dict):
        old_members = _split_members(old_text)
        new_members = _revise_object(old_members, new, layout)
    elif isinstance(old, list) and isinstance(new, list):
        old_members = _split_members(old_text)
        new_members = _revise_array(old_members, new, layout)
    else:
        return layout.dump(new)
    return _join_members(new_members, old_text)


def _revise_object(members: list[_JsonMember], new: dict[str, Any], layout: _JsonLayout) -> list[_JsonMember]:
    """Return the members whose keys stay, in their old order, followed by the new ones."""
    last_member_by_key = {member.key: member for member in members}
    revised = []
    for member in members:
        if member.key not in new:
            continue
        if member is last_member_by_key[member.key]:
            revised.append(_revise_member(member, new[member.key], layout))
        else:
            revised.append(member)  # Of two members with one key only the last counts, so this one can stay.
    for key, value in new.items():
        if key not in last_member_by_key:
            revised.append(_new_member(key, value, members[-1], layout))
    return revised


def _revise_array(members: list[_JsonMember], new: list[Any], layout: _JsonLayout) -> list[_JsonMember]:
    """Return a member for each new value, made from the old member that a diff pairs with it, if any."""
    old_reprs = [repr(json.loads(member.value_text)) for member in members]
    new_reprs = [repr(value) for value in new]
    diff = SequenceMatcher(None, old_reprs, new_reprs)
    revised = []
    for _, old_start, old_end, new_start, new_end in diff.get_opcodes():
        new_values = new[new_start:new_end]
        paired_members = members[old_start:old_end][: len(new_values)]
        for member, value in zip_longest(paired_members, new_values):
            if member is None:
                revised.append(_new_member(None, value, members[-1], layout))
            else:
                revised.append(_revise_member(member, value, layout))
    return revised


def _revise_member(member: _JsonMember, value: object, layout: _JsonLayout) -> _JsonMember:
    value_text = _revise_value(member.value_text, value, layout.for_member_after(member.space_before))
    return replace(member, value_text=value_text)


def _new_member(key: str | None, value: object, sibling: _JsonMember, layout: _JsonLayout) -> _JsonMember:
    """Return a member that is indented like `sibling`."""
    space_before = sibling.space_before or layout.space
    key_text = "" if key is None else f"{layout.dump(key)}:{layout.space}"
    return _JsonMember(space_before, key, key_text, layout.for_member_after(space_before).dump(value))


def _split_members(text: str) -> list[_JsonMember]:
    """Return the members in the text of an object or an array that is not empty."""
    members = []
    position = 1  # After the opening bracket.
    while position < len(text):
        member_start = _skip_whitespace(text, position)
        key = None
        value_start = member_start
        if text.startswith("{"):
            key, key_end = _DECODER.raw_decode(text, member_start)
            colon = _skip_whitespace(text, key_end)
            value_start = _skip_whitespace(text, colon + 1)
        _, value_end = _DECODER.raw_decode(text, value_start)
        separator = _skip_whitespace(text, value_end)  # A comma, or the closing bracket.
        members.append(
            _JsonMember(
                space_before=text[position:member_start],
                key=key,
                key_text=text[member_start:value_start],
                value_text=text[value_start:value_end],
                space_before_comma=text[value_end:separator] if text[separator] == "," else "",
            )
        )
        position = separator + 1
    return members


def _join_members(members: list[_JsonMember], old_text: str) -> str:
    """Return the members between the brackets of `old_text`, with the white space just inside those."""
    opening = old_text[: _skip_whitespace(old_text, 1)]
    last_member_end = len(old_text[:-1].rstrip(JSON_WHITESPACE))
    closing = old_text[last_member_end:]
    body = ",".join(member.text() for member in members)
    return opening + body.strip(JSON_WHITESPACE) + closing


def _skip_whitespace(text: str, position: int) -> int:
    while position < len(text) and text[position] in JSON_WHITESPACE:
        position += 1
    return position


def _escape(character: re.Match[str]) -> str:
    return f"\\u{ord(character.group()):04x}"
