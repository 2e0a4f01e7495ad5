"""`.tower/` in a project, where the model writes its handoff, its signal and its notes.

The folder may have come with a clone, so Tower follows no link in it.
"""

from __future__ import annotations

import os
from contextlib import suppress

from tower.core.errors import Status, TowerError
from tower.store import files

NAME = ".tower"
HANDOFF = f"{NAME}/handoff.md"
SIGNAL = f"{NAME}/signal"
DECISIONS = f"{NAME}/decisions.md"
COMMIT_MESSAGE = f"{NAME}/commit-message"
RUN_ID = f"{NAME}/run-id"
NOTES = f"{NAME}/notes"
RULES = f"{NAME}/rules.md"
LOCAL_RULES = f"{NAME}/local"  # In a worktree: copies of the rule files that the user has not committed.
CONFIG = f"{NAME}/config.json"
_GITIGNORE = f"{NAME}/.gitignore"
_GITIGNORE_CONTENT = b"*\n!config.json\n!rules.md\n"


def prepare(project: str) -> None:
    """Make the folder ready for the model to write in, without git seeing what it writes."""
    for name in (NAME, NOTES, HANDOFF, SIGNAL, DECISIONS, _GITIGNORE):
        path = os.path.join(project, name)
        if os.path.islink(path):
            message = f"{path} is a link, and Tower does not write through links"
            raise TowerError(message, hint="remove it", status=Status.USAGE)
    for name in (NAME, NOTES):
        with suppress(FileExistsError):
            os.mkdir(os.path.join(project, name))  # A project that has gone is not made again.
    gitignore = os.path.join(project, _GITIGNORE)
    if not os.path.exists(gitignore):
        files.replace(gitignore, _GITIGNORE_CONTENT, mode=0o644, durable=False)


def read(project: str, name: str, limit: int) -> bytes | None:
    """Return up to `limit` bytes of a file that the model wrote, or None if it is not a plain file."""
    path = os.path.join(project, name)
    if os.path.islink(path) or os.path.islink(os.path.dirname(path)):
        return None
    if not os.path.isfile(path):
        return None
    return files.read_bytes(path, limit)


def read_whole(project: str, name: str, largest: int) -> bytes:
    """Return a file that the model wrote, which is empty if it is missing. Raise if it is too large."""
    raw = read(project, name, largest + 1) or b""
    if len(raw) > largest:
        message = f"{os.path.join(project, name)} is over {largest // 2**20} MB"
        raise TowerError(message, hint="shorten it, or move it away", status=Status.USAGE)
    return raw


def write(project: str, name: str, raw: bytes) -> None:
    """Put one of the model's files back. A link in its place is replaced, and not followed."""
    path = os.path.join(project, name)
    if os.path.islink(path) and not os.path.islink(os.path.dirname(path)):
        os.unlink(path)
    prepare(project)  # `git clean` may have taken the whole folder.
    files.replace(path, raw, mode=0o644)
