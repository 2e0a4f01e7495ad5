"""The instruction files that Claude Code loads by itself, at the start and again after a compaction."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from tower.clients.claude import home
from tower.store import files

_OWN = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FALLBACK = ("AGENTS.md", ".claude/AGENTS.md")
_LARGEST = 2**20
_DEEPEST_IMPORT = 4
_CODE = re.compile(r"^ *(```|~~~).*?^ *\1|`[^`\n]*`|<!--.*?-->", re.S | re.M)
_IMPORT = re.compile(r"(?:^|\s)@((?:\\ |[^\s#])+)")
_FOR_SOME_PATHS = re.compile(r"---\n(?:(?!---).*\n)*?paths:")


def loaded(folder: str) -> list[str]:
    """For a client started in `folder`."""
    folders = list(_upwards(os.path.realpath(folder)))
    user = os.path.join(home.config_dir(), "CLAUDE.md")
    found = [path for path in _among(folders, _OWN) if path != user] or _among(folders, _FALLBACK)
    found += filter(os.path.isfile, [user])
    for base in (home.config_dir(), *(os.path.join(it, ".claude") for it in folders)):
        found += (path for path in _rules(base) if not _FOR_SOME_PATHS.match(_text(path)))
    newest = found
    for _ in range(_DEEPEST_IMPORT):
        newest = list({it for path in newest for it in _imports(path) if it not in found})
        found = found + newest
    return found


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    if os.path.dirname(folder) != folder:
        yield from _upwards(os.path.dirname(folder))


def _among(folders: list[str], names: tuple[str, ...]) -> list[str]:
    return [
        path for folder in folders for name in names if os.path.isfile(path := os.path.join(folder, name))
    ]


def _rules(base: str) -> list[str]:
    walk = os.walk(os.path.join(base, "rules"))
    return [os.path.join(folder, name) for folder, _, names in walk for name in names if name.endswith(".md")]


def _imports(path: str) -> Iterator[str]:
    for name in _IMPORT.findall(_CODE.sub(" ", _text(path)).replace("\0", " ")):
        target = os.path.join(os.path.dirname(path), os.path.expanduser(name.replace("\\ ", " ")))
        if os.path.isfile(target):
            yield os.path.normpath(target)


def _text(path: str) -> str:
    readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return (files.read_text(path, _LARGEST) or "") if readable else ""
