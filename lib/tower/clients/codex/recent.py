"""Finding the rollouts that were written to last. A resumed session stays in the folder of its first day."""

from __future__ import annotations

import heapq
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tower.clients.codex import home


class RolloutFile(NamedTuple):
    modified_at: float
    size: int
    path: str


def rollouts(folder: str, most: int) -> list[RolloutFile]:
    """Up to `most` rollouts of the config folder `folder`, newest first. Compressed ones are a week old."""
    return heapq.nlargest(most, (file for top in home.rollout_folders(folder) for file in _under(top)))


def _under(folder: str) -> Iterator[RolloutFile]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".jsonl") and entry.is_file():
                with suppress(FileNotFoundError):  # Archived this instant.
                    found = entry.stat()
                    yield RolloutFile(found.st_mtime, found.st_size, entry.path)
            elif entry.is_dir():
                yield from _under(entry.path)
