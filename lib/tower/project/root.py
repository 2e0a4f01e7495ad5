"""Which folder is the project."""

from __future__ import annotations

import os


def find(start: str) -> str:
    """The root of the git work tree around `start`, else `start`. Each linked work tree is its own."""
    start = folder = os.path.realpath(start)
    while not os.path.exists(os.path.join(folder, ".git")):
        folder, child = os.path.dirname(folder), folder
        if folder == child:
            return start
    return folder
