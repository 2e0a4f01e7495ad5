"""Deny rules that keep Claude Code's edit tools away from protected files.

Only an `Edit` rule with an absolute path is exact. Its pattern is a gitignore pattern, which differs from a
pathspec: it has no exceptions, and one that matches a folder's name denies everything in the folder. A rule
that denies too much stops honest work, while one that denies too little costs nothing, since the loop puts
the files back. So only a pathspec that means "all that starts with this" becomes a pattern. The files of any
other are denied by name.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from tower.core import pathspecs
from tower.core.pathspecs import Pathspec

_MOST_FILES_BY_NAME = 200  # The rules go on a command line.
_TOWERS_FOLDER = ".tower/"  # The model has to write its handoff, whatever is protected.
_SPECIAL = re.compile(r"[*\[\]()]")
_NOT_EXPRESSIBLE = re.compile(r"[\\?\x00-\x1f\ud800-\udfff]|\s$")


def deny_rules(project: str, written_pathspecs: Sequence[str], protected_files: Sequence[str]) -> list[str]:
    """Return rules for `permissions.deny`. `protected_files` are those that the pathspecs cover now."""
    parsed = [pathspecs.parse(written, project) for written in written_pathspecs]
    exceptions = [_TOWERS_FOLDER, *(pathspec.fixed_start for pathspec in parsed if pathspec.is_exclusion)]

    targets = []  # Each is a path, and the wildcards that follow it.
    denied_starts = []
    for pathspec in parsed:
        if pathspec.is_outside or any(pathspec.may_overlap(exception) for exception in exceptions):
            continue
        start = pathspec.fixed_start
        if start == pathspec.pattern:
            targets.append((start.rstrip("/"), "/**"))
            denied_starts.append(f"{start.rstrip('/')}/")
            if not start.endswith("/"):
                targets.append((start, ""))
        elif _ends_in_anything(pathspec):
            targets.append((start, "**" if start.endswith("/") else "*"))
            denied_starts.append(start)

    others = [name for name in protected_files if not name.startswith(tuple(denied_starts))]
    targets += [(name, "") for name in others[:_MOST_FILES_BY_NAME]]

    root = os.path.realpath(project)
    rules = [
        f"Edit(/{_escaped(f'{root}/{path}')}{wildcards})"
        for path, wildcards in targets
        if not _NOT_EXPRESSIBLE.search(f"{root}/{path}") and not _has_twin(root, path, wildcards == "*")
    ]
    return list(dict.fromkeys(rules))


def _ends_in_anything(pathspec: Pathspec) -> bool:
    """Return whether the pathspec matches every path, at any depth, that has its fixed start."""
    wildcards = pathspec.pattern.removeprefix(pathspec.fixed_start)
    if "glob" in pathspec.magic:
        return wildcards == "**" and pathspec.fixed_start.endswith("/")
    return wildcards in ("*", "**")


def _has_twin(root: str, path: str, is_start_of_a_name: bool) -> bool:
    """Return whether the path exists in another letter case. The client ignores case, and would deny that."""
    folder = root
    parts = path.split("/")
    for number, part in enumerate(parts, 1):
        length = len(part) if is_start_of_a_name and number == len(parts) else None
        try:
            names = {name[:length] for name in os.listdir(folder)}
        except OSError:
            return False
        if any(name != part and name.lower() == part.lower() for name in names):
            return True
        folder = os.path.join(folder, part)
    return False


def _escaped(path: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", path)
