"""A hook's or the statusline's standard input and output, with a limit on what is taken in."""

from __future__ import annotations

import os
from contextlib import suppress

from tower.core.errors import TowerError

LARGEST = 64 * 2**20


def take() -> bytes:
    """The input, or as much of it as shows that it is too large."""
    blocks, size = [], 0
    while size <= LARGEST and (block := os.read(0, 2**16)):
        blocks.append(block)
        size += len(block)
    return b"".join(blocks)


def checked(raw: bytes) -> bytes:
    if len(raw) > LARGEST:
        raise TowerError(f"input over {LARGEST // 2**20} MB was dropped")
    return raw


def pass_on(raw: bytes) -> None:
    """Give `raw` and whatever input follows it. The reader need not want it."""
    with suppress(BrokenPipeError):
        while raw:
            give(raw)
            raw = os.read(0, 2**16)


def leave() -> None:
    """Exit 0 without taking the interpreter apart, which is a sixth of a hook's time. Nothing is buffered."""
    os._exit(0)


def give(raw: bytes) -> None:
    rest = memoryview(raw)
    while rest:
        rest = rest[os.write(1, rest) :]
