"""How every view of the monitor writes a path."""

from __future__ import annotations

import os


def short_path(path: str) -> str:
    home = os.path.expanduser("~")
    return "~" + path.removeprefix(home) if f"{path}/".startswith(f"{home}/") else path
