"""The log of unexpected exceptions in commands. A person gets one line, and the traceback goes here.

The hooks have a log of their own: see `faults`.
"""

from __future__ import annotations

import os
import sys
import time
import traceback

from tower.core import text, times
from tower.core.errors import TowerError, describe
from tower.store import files, paths

_ROTATE_AT = 2**18


def path() -> str:
    return os.path.join(paths.data_dir(), "errors.log")


def explain(error: Exception) -> str:
    """Return one line about an error that a boundary caught.

    A `TowerError` or an `OSError` explains itself. Any other is a bug: it is logged, and the line names the
    log.
    """
    if isinstance(error, (TowerError, OSError)):
        return describe(error)
    summary = f"unexpected {text.one_line(describe(error), 200)}"
    try:
        _append(error)
    except OSError as log_error:
        return f"{summary} (no log could be written: {describe(log_error)})"
    return f"{summary} (traceback in {path()})"


def _append(error: Exception) -> None:
    """Log the traceback, unless it is the last one logged. A page that refreshes meets the same bug again."""
    details = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    paths.private(paths.data_dir())
    if (files.read_text(path()) or "").endswith(details + "\n"):
        return
    heading = f"{times.iso(int(time.time()))} Python {sys.version.split()[0]} on {sys.platform}"
    if os.path.exists(path()) and os.path.getsize(path()) > _ROTATE_AT:
        os.replace(path(), path() + ".1")
    files.append(path(), f"{heading}\n{details}")
