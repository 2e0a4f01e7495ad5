"""The instruction files that Claude Code loads by itself, at the start and again after a compaction."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from tower.clients.claude import home, settings
from tower.core.json_fields import (
    as_str,
    get_list,
)
from tower.store import files

_OWN = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FALLBACK = ("AGENTS.md", ".claude/AGENTS.md")
_EXCLUDES = "claudeMdExcludes"
_LARGEST = 2**20
_DEEPEST_IMPORT = 4
_CODE = re.compile(r"^ *(```|~~~).*?^ *\1|`[^`\n]*`|<!--.*?-->|(?<=\n\n)(?:    [^\n]*\n?)+", re.S | re.M)
_IMPORT = re.compile(r"(?:^|[\s*\[])@((?:\\ |[^\s#*\]])+)")
_FOR_SOME_PATHS = re.compile(r"---\n(?:(?!---).*\n)*?paths:")


def loaded(folder: str) -> list[str]:
    """For a client started in `folder`."""
    folder = os.path.realpath(folder)
    folders, user = list(_upwards(folder)), os.path.join(home.config_dir(), "CLAUDE.md")
    excluded = [as_str(it) for layer in settings.layers(folder) for it in get_list(layer, _EXCLUDES)]

    def admitted(paths: list[str]) -> list[str]:
        return [it for it in paths if os.path.isfile(it) and not any(fnmatchcase(it, no) for no in excluded)]

    own = admitted([it for it in _among(folders, _OWN) if it != user]) or admitted(_among(folders, _FALLBACK))
    own += admitted([path for it in folders for path in _rules(os.path.join(it, ".claude"))])
    # A project's import from outside the starting folder is loaded only if the user has approved it.
    return _with_imports(own, os.path.join(folder, "")) + _with_imports(
        admitted([user, *_rules(home.config_dir())]), ""
    )


def _with_imports(found: list[str], within: str) -> list[str]:
    newest = found
    for _ in range(_DEEPEST_IMPORT):
        newest = list(
            {it for path in newest for it in _imports(path) if it.startswith(within) and it not in found}
        )
        found = found + newest
    return found


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    if os.path.dirname(folder) != folder:
        yield from _upwards(os.path.dirname(folder))


def _among(folders: list[str], names: tuple[str, ...]) -> list[str]:
    return [os.path.join(folder, name) for folder in folders for name in names]


def _rules(base: str) -> list[str]:
    walk = os.walk(os.path.join(base, "rules"))
    found = (
        os.path.join(folder, name) for folder, _, names in walk for name in names if name.endswith(".md")
    )
    return [path for path in found if not _FOR_SOME_PATHS.match(_text(path))]


def _imports(path: str) -> Iterator[str]:
    for name in _IMPORT.findall(_CODE.sub(" ", _text(path)).replace("\0", " ")):
        target = os.path.join(os.path.dirname(path), os.path.expanduser(name.replace("\\ ", " ")))
        if os.path.isfile(target):
            yield os.path.normpath(target)


def _text(path: str) -> str:
    readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return (files.read_text(path, _LARGEST) or "") if readable else ""
