"""`.tower/` in a project: where the model writes. It may have come with a clone, so links are refused."""

from __future__ import annotations

import os

from tower.core.errors import Status, TowerError
from tower.store import files

NAME = ".tower"
HANDOFF = f"{NAME}/handoff.md"
SIGNAL = f"{NAME}/signal"
NOTES = f"{NAME}/notes"
RULES = f"{NAME}/rules.md"
_IGNORE = f"{NAME}/.gitignore"
_IGNORED = b"*\n!config.json\n!rules.md\n"


def prepare(project: str) -> None:
    """Make the folder ready for the model to write in, without git seeing any of it."""
    for name in (NAME, NOTES, HANDOFF, SIGNAL, _IGNORE):
        if os.path.islink(path := os.path.join(project, name)):
            raise TowerError(
                f"{path} is a link, and Tower writes through none", hint="remove it", status=Status.USAGE
            )
    os.makedirs(os.path.join(project, NOTES), exist_ok=True)
    if not os.path.exists(ignore := os.path.join(project, _IGNORE)):
        files.replace(ignore, _IGNORED, mode=0o644, durable=False)


def read(project: str, name: str, limit: int) -> bytes | None:
    """The start of a file that the model wrote. A link or a folder in its place is no file."""
    path = os.path.join(project, name)
    linked = os.path.islink(path) or os.path.islink(os.path.dirname(path))
    return files.read_bytes(path, limit) if os.path.isfile(path) and not linked else None
