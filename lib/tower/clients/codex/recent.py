"""Finding the rollouts that were written to last.

A resumed session stays in the folder of its first day. So every folder is searched, and the files are ordered
by when they were modified.
"""

from __future__ import annotations

import heapq
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from tower.clients.codex import home


class RolloutFile(NamedTuple):
    modified_at: float  # This field comes first, so files sort by it.
    size: int
    path: str


def rollouts(config_folder: str, most: int) -> list[RolloutFile]:
    """Return up to `most` of a config folder's rollouts, newest first.

    Compressed rollouts are left out. They are at least a week old, so their windows have ended.
    """
    active = _rollouts_under(home.sessions_folder(config_folder))
    archived = _rollouts_under(home.archive_folder(config_folder))
    return heapq.nlargest(most, chain(active, archived))


def _rollouts_under(folder: str) -> Iterator[RolloutFile]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".jsonl") and entry.is_file():
                with suppress(FileNotFoundError):  # Codex may have archived it since the listing.
                    stat = entry.stat()
                    yield RolloutFile(stat.st_mtime, stat.st_size, entry.path)
            elif entry.is_dir():
                yield from _rollouts_under(entry.path)
