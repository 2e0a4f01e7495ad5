"""Bringing home what the model wrote to a `.tower/` in the wrong folder.

The prompt gives absolute paths, but a model that has run `cd web` may still write `.tower/signal` there.
"""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress

from tower.loop.git.runner import Git, GitFailed
from tower.project import folder, handoff
from tower.project.runs import LARGEST_HANDOFF
from tower.store import files

_MODELS_FILES = (folder.HANDOFF, folder.SIGNAL, folder.DECISIONS, folder.COMMIT_MESSAGE)
_FOLDERS_NOT_SEARCHED = {folder.NAME, ".git", "node_modules", ".venv", "__pycache__"}
_MOST_FOLDERS_SEARCHED = 20_000


def bring_home(git: Git, since_ns: int) -> None:
    """Move to the root's `.tower/` each stray file that was written since `since_ns`."""
    project = git.folder
    for parent in itertools.islice(_folders_below(project), _MOST_FOLDERS_SEARCHED):
        stray_folder = os.path.join(parent, folder.NAME)
        is_another_projects = os.path.exists(os.path.join(stray_folder, ".gitignore"))
        if not os.path.isdir(stray_folder) or is_another_projects:
            continue
        for name in _MODELS_FILES:
            path = os.path.join(parent, name)
            if _written_at(path) >= since_ns and not _is_tracked(git.within(parent), name):
                _move_home(parent, project, name)
        with suppress(OSError):
            os.rmdir(stray_folder)


def _move_home(parent: str, project: str, name: str) -> None:
    stray = folder.read(parent, name, LARGEST_HANDOFF + 1)
    at_home = folder.read(project, name, LARGEST_HANDOFF + 1)
    if stray is None:
        return
    if at_home and name == folder.SIGNAL:
        return  # The model knew where its signal goes, so this file is something else.
    if at_home and _is_an_addition(name, stray):
        stray = at_home.rstrip(b"\n") + b"\n" + stray
    elif _written_at(os.path.join(project, name)) > _written_at(os.path.join(parent, name)):
        return
    folder.write(project, name, stray)
    os.unlink(os.path.join(parent, name))


def _is_an_addition(name: str, stray: bytes) -> bool:
    """Return whether the model meant to append to the file at home, as with `>>`."""
    if name == folder.HANDOFF:
        return not handoff.checklist(files.decode(stray))
    return name == folder.DECISIONS


def _is_tracked(git: Git, name: str) -> bool:
    """Return whether the file belongs to the repository around it, which may be a clone in the project."""
    try:
        return bool(git.names("ls-files", "-z", "--", name))
    except GitFailed as failure:
        return failure.exit_status is None and shutil.which("git") is not None  # It hung, so nobody knows.


def _folders_below(project: str) -> Iterator[str]:
    """Yield the project's folders, the nearest to its root first. No link is followed."""
    queue = [project]
    for parent in queue:
        with suppress(OSError), os.scandir(parent) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name not in _FOLDERS_NOT_SEARCHED:
                    queue.append(entry.path)
                    yield entry.path


def _written_at(path: str) -> int:
    try:
        return os.lstat(path).st_mtime_ns
    except OSError:
        return 0
