"""Printing to a person."""

from __future__ import annotations

import errno
import os

from rich.console import Console


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with a status of its own."""
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def console(*, stderr: bool = False) -> Console:
    """A console that takes no string as markup. Pass others' text through `core.text.printable` as well."""
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
