"""Which folder is the project."""

from __future__ import annotations

import os
import stat


def find(start: str) -> str:
    """The root of the git work tree around `start`, else `start`. Each linked work tree is its own."""
    start = folder = os.path.realpath(start)
    while not _is_work_tree(folder):
        folder, child = os.path.dirname(folder), folder
        if folder == child:
            return start
    return folder


def _is_work_tree(folder: str) -> bool:
    """Anyone can put a `.git` in a shared folder such as /tmp, and Codex's sandbox does while it runs."""
    return os.path.exists(os.path.join(folder, ".git")) and not os.stat(folder).st_mode & stat.S_ISVTX
