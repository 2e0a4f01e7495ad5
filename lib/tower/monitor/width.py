"""How wide the monitor's tables are."""

from __future__ import annotations

import os

from rich.console import Console

_PIPE = 400


def widened_in_a_pipe(console: Console) -> Console:
    """No line is broken there, so that grep finds it."""
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = _PIPE
    return console
