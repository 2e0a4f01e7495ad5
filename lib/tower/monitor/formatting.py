"""Formatting that the monitor's views share."""

from __future__ import annotations

import os


def short_path(path: str) -> str:
    """Return the path with `~` in place of the home folder."""
    home = os.path.expanduser("~")
    if path == home or path.startswith(f"{home}/"):
        return "~" + path.removeprefix(home)
    return path


def as_sentence(phrase: str) -> str:
    """Return the phrase with a capital letter and a full stop."""
    return f"{phrase[:1].upper()}{phrase[1:]}."
