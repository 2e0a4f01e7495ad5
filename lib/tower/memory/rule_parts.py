"""Fitting rule files into hook outputs. Parts arrive in any order, so each says what it is."""

from __future__ import annotations

from typing import NamedTuple

from tower.clients.hook_protocol import OUTPUT_LIMIT, RULE_PARTS
from tower.core import text
from tower.core.notices import PREFIX
from tower.memory.rules import RuleFile

WHOLE = 30_000
_HEADING_ROOM = 200


class Delivery(NamedTuple):
    parts: list[str]
    named: list[RuleFile]  # What did not fit, and is left for the model to read.


def in_parts(files: list[RuleFile]) -> Delivery:
    given, named = _choose(files, WHOLE)
    room = OUTPUT_LIMIT - _HEADING_ROOM
    sections = [(file.name, file.text) for file in given] + _reading_list(named)
    bodies = _pack(sections, room, longest_line=room - 500)
    if len(bodies) > RULE_PARTS:  # Very long lines leave gaps.
        bodies = _pack(sections, room, longest_line=room // 20)
    return Delivery([f"{_heading(n, len(bodies))}\n{body}" for n, body in enumerate(bodies, 1)], named)


def in_one(files: list[RuleFile], room: int) -> str:
    """What fits in `room`, and the names of the rest."""
    labels = sum(text.units(file.path) + text.units(_label(file.name)) + 3 for file in files)
    given, named = _choose(files, room - 2 * _HEADING_ROOM - labels)
    sections = [(file.name, file.text) for file in given] + _reading_list(named)
    return (
        "\n".join([_heading(1, 1), *(f"{_label(name)}\n{body}" for name, body in sections)]) if files else ""
    )


def _choose(files: list[RuleFile], room: int) -> tuple[list[RuleFile], list[RuleFile]]:
    """A file arrives whole or is named: half a rule can say the opposite."""
    given, named = [], []
    for file in files:
        if text.units(file.text) <= room:
            given.append(file)
            room -= text.units(file.text)
        else:
            named.append(file)
    return given, named


def _reading_list(named: list[RuleFile]) -> list[tuple[str, str]]:
    listed = "\n".join(f"- {file.path}" for file in named)
    return [("Too long to include; read these files now", listed)] if named else []


def _heading(number: int, count: int) -> str:
    part = f" (part {number} of {count})" if count > 1 else ""
    return f"{PREFIX} Standing rules from the user's and the project's files, read just now{part}:"


def _label(name: str) -> str:
    return f"--- {name} ---"


def _pack(sections: list[tuple[str, str]], room: int, longest_line: int) -> list[str]:
    """Break at line ends. Only a line over `longest_line` that does not fit is broken within."""
    bodies: list[list[str]] = []
    left = 0
    for name, body in sections:
        label: str | None = _label(name)
        for line in body.split("\n"):
            while True:
                start = f"{label}\n" if label else ""
                space = left - text.units(start) - 1
                if text.units(line) <= space or (space > 0 and text.units(line) > longest_line):
                    piece = text.head(line, space)
                    bodies[-1].append(start + piece)
                    left, label, line = space - text.units(piece), None, line[len(piece) :]
                    if not line:
                        break
                bodies.append([])
                left, label = room, label or _label(f"{name}, continued")
    return ["\n".join(lines) for lines in bodies]
