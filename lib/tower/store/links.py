"""Where a project's links lead. A link may have come with a clone, and can name any file on the machine."""

from __future__ import annotations

import os


def leaves(path: str, project: str) -> bool:
    """Return whether `path` ends up outside the project. `.git` counts as outside, since it is local."""
    relative_target = os.path.relpath(os.path.realpath(path), os.path.realpath(project))
    names = relative_target.lower().split(os.sep)
    return names[0] == os.pardir or ".git" in names
