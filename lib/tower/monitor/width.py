"""The width of the monitor's tables. This is apart from `formatting` because rich is slow to import."""

from __future__ import annotations

import os

from rich.console import Console

_PIPE_COLUMNS = 400


def widen_in_a_pipe(console: Console) -> Console:
    """Return the console, made very wide if it writes to a pipe, so that grep finds each line whole."""
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = _PIPE_COLUMNS
    return console
