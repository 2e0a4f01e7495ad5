"""Printing to a person."""

from __future__ import annotations

from rich.console import Console


def console(*, stderr: bool = False) -> Console:
    """A console that takes no string as markup. Pass others' text through `core.text.printable` as well."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
