"""Bringing home what the model wrote to a `.tower/` in the wrong folder.

The prompt gives absolute paths, but a model that has run `cd web` may still write `.tower/signal` there.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from contextlib import suppress

from tower.loop.repository import Repository
from tower.project import folder
from tower.project.runs import LARGEST_HANDOFF

_MODELS_FILES = (folder.HANDOFF, folder.SIGNAL, folder.DECISIONS, folder.COMMIT_MESSAGE)
_FOLDERS_NOT_SEARCHED = {folder.NAME, ".git", "node_modules", ".venv", "__pycache__"}
_MOST_FOLDERS_SEARCHED = 20_000


def bring_home(repository: Repository, since_ns: int) -> None:
    """Move to the root's `.tower/` each stray file that was written since `since_ns`, and is the latest."""
    project = repository.project
    for parent in itertools.islice(_folders_below(project), _MOST_FOLDERS_SEARCHED):
        stray_folder = os.path.join(parent, folder.NAME)
        is_another_projects = os.path.exists(os.path.join(stray_folder, ".gitignore"))
        if not os.path.isdir(stray_folder) or is_another_projects:
            continue
        for name in _MODELS_FILES:
            path = os.path.join(parent, name)
            is_latest = _written_at(path) >= max(since_ns, _written_at(os.path.join(project, name)))
            if not is_latest or repository.is_as_git_has_it(os.path.relpath(path, project)):
                continue
            if (raw := folder.read(parent, name, LARGEST_HANDOFF + 1)) is not None:
                written_at = _written_at(path)
                folder.write(project, name, raw)
                os.utime(os.path.join(project, name), ns=(written_at, written_at))
                os.unlink(path)
        with suppress(OSError):
            os.rmdir(stray_folder)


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
