"""How every view of the monitor writes a path and an error."""

from __future__ import annotations

import os

from tower.core.errors import TowerError


def short_path(path: str) -> str:
    home = os.path.expanduser("~")
    return "~" + path.removeprefix(home) if f"{path}/".startswith(f"{home}/") else path


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, TowerError | OSError) else f"{type(error).__name__}: {error}"
