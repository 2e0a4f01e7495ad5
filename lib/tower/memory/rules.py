"""Which rule files the model is given, and which are left out and why."""

from __future__ import annotations

import os
from typing import NamedTuple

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
    if not config["rules.enabled"]:
        return rules
    others = config["rules.project_files"] and (not subagent or config["rules.all_to_subagents"])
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
