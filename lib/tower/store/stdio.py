"""Standard input and output for the hooks and the statusline: unbuffered, and with a limit on the input."""

from __future__ import annotations

import os
from contextlib import suppress

from tower.core.errors import TowerError

_STDIN = 0
_STDOUT = 1
_BLOCK_BYTES = 64 * 1024
_LARGEST_INPUT_MB = 64
_LARGEST_INPUT_BYTES = _LARGEST_INPUT_MB * 2**20


def read_input() -> bytes:
    """Read and return the input. If it is too large, stop as soon as that is clear."""
    blocks = []
    size = 0
    while size <= _LARGEST_INPUT_BYTES and (block := os.read(_STDIN, _BLOCK_BYTES)):
        blocks.append(block)
        size += len(block)
    return b"".join(blocks)


def checked(raw: bytes) -> bytes:
    """Return the input that `read_input` read. Raises `TowerError` if it was too large to read to its end."""
    if len(raw) > _LARGEST_INPUT_BYTES:
        raise TowerError(f"input over {_LARGEST_INPUT_MB} MB was dropped")
    return raw


def write_output(raw: bytes) -> None:
    """Write all of `raw` to standard output."""
    unwritten = memoryview(raw)
    while unwritten:
        written = os.write(_STDOUT, unwritten)
        unwritten = unwritten[written:]


def pass_on(raw: bytes) -> None:
    """Write `raw`, and then any input that `read_input` left unread. The reader may close the pipe early."""
    with suppress(BrokenPipeError):
        while raw:
            write_output(raw)
            raw = os.read(_STDIN, _BLOCK_BYTES)


def exit_now() -> None:
    """Exit with status 0, skipping the interpreter's shutdown, which is a sixth of a hook's time.

    No output is lost, since nothing here is buffered.
    """
    os._exit(0)
