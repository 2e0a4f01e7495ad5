"""Finding the folder that is the project."""

from __future__ import annotations

import os
import stat


def find(start: str) -> str:
    """Return the root of the git work tree around `start`, or `start` if it is in none.

    Each linked work tree is a project of its own.
    """
    start = os.path.realpath(start)
    folder = start
    while not _is_work_tree(folder):
        parent = os.path.dirname(folder)
        if parent == folder:
            return start
        folder = parent
    return folder


def _is_work_tree(folder: str) -> bool:
    """Return whether the folder has a `.git`, unless it is a shared folder such as /tmp.

    Anyone can put a `.git` in one of those, and Codex's sandbox does while it runs.
    """
    if not os.path.exists(os.path.join(folder, ".git")):
        return False
    is_shared = os.stat(folder).st_mode & stat.S_ISVTX
    return not is_shared
