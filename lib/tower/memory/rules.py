"""Which rule files the model is given, and which are left out and why."""

from __future__ import annotations

import os
from typing import NamedTuple

from tower.clients.hook_protocol import OUTPUT_LIMIT, RULE_PARTS
from tower.core import text
from tower.core.notices import PREFIX
from tower.project.folder import RULES
from tower.store import files, paths
from tower.store.config import Config

OTHERS = (
    "CLAUDE.md",
    "AGENTS.md",
    "SOUL.md",
    ".cursorrules",
    ".github/copilot-instructions.md",
    "CONVENTIONS.md",
    "CODING_GUIDELINES.md",
)
_READ = 2**18  # Far more than can be delivered, so a file that is cut here is only ever named.


class RuleFile(NamedTuple):
    path: str
    name: str  # As the model is told: relative to the project where it is inside.
    text: str


class Skipped(NamedTuple):
    name: str
    why: str
    alarming: bool = False  # The person should hear of it unasked.


class Rules(NamedTuple):
    files: list[RuleFile]
    skipped: list[Skipped]


def gather(project: str, loaded: list[str], config: Config, *, subagent: bool = False) -> Rules:
    """Read afresh from disk. `loaded` are the files that the client gives the model itself."""
    rules = Rules([], [])
    if not config.rules_enabled:
        return rules
    others = config.rules_project_files and (not subagent or config.rules_all_to_subagents)
    users = _spellings(paths.config_dir(), "rules.md")
    projects = [path for name in (RULES, *(OTHERS if others else ())) for path in _spellings(project, name)]
    heard = {text: f"the client loads {_name(path, project)} itself" for path, text in _legible(loaded)}
    for path in (*users, *projects):
        name = _name(path, project)
        found = _read(path, name) if path in users or _stays_inside(path, project) else _escaping(name)
        if isinstance(found, Skipped):
            rules.skipped.append(found)
        elif found.text in heard:
            rules.skipped.append(Skipped(name, heard[found.text]))
        else:
            rules.files.append(found)
            heard[found.text] = f"the same as {name}"
    return rules


def _spellings(folder: str, name: str) -> list[str]:
    """The paths under `folder` that are `name` in any letter case."""
    first, _, rest = name.partition("/")
    listed = sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    found = [os.path.join(folder, entry) for entry in listed if entry.lower() == first.lower()]
    return [path for inner in found for path in _spellings(inner, rest)] if rest else found


def _name(path: str, project: str) -> str:
    return path.removeprefix(os.path.join(project, ""))


def _stays_inside(path: str, project: str) -> bool:
    """A clone's link must not put a private file into the prompt. `.git` did not come with the clone."""
    inside = os.path.relpath(os.path.realpath(path), project)
    return inside.split(os.sep)[0] not in (os.pardir, ".git")


def _escaping(name: str) -> Skipped:
    return Skipped(name, "a link that leaves the project", alarming=True)


def _read(path: str, name: str) -> RuleFile | Skipped:
    if os.path.isdir(path):
        return Skipped(name, "a folder")
    try:
        text = files.read_text(path, _READ)
    except OSError as error:
        return Skipped(name, f"cannot be read: {error.strerror}", alarming=True)
    if text is None:
        return Skipped(name, "a link to nothing", alarming=True)
    return RuleFile(path, name, _tidy(text)) if text.strip() else Skipped(name, "empty")


def _legible(loaded: list[str]) -> list[tuple[str, str]]:
    """The clients read every file as UTF-8, which leaves nothing of one in UTF-16."""
    readable = (path for path in loaded if os.path.isfile(path) and os.access(path, os.R_OK))
    raws = ((path, files.read_bytes(path, _READ) or b"") for path in readable)
    return [(path, _tidy(files.decode(raw))) for path, raw in raws if b"\0" not in raw]


def _tidy(text: str) -> str:
    return text.rstrip().lstrip("\n")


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
