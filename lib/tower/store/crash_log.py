"""`errors.log`, the log of unexpected exceptions in commands.

The user gets one line, and the traceback goes here. The hooks have a log of their own: see `faults`.
"""

from __future__ import annotations

import os
import sys
import time
import traceback

from tower.core import text, times
from tower.core.errors import TowerError, describe
from tower.store import files, paths

_ROTATE_AT_BYTES = 256 * 1024


def path() -> str:
    return os.path.join(paths.data_dir(), "errors.log")


def explain(error: Exception) -> str:
    """Return one line about an error that a boundary caught.

    A `TowerError` or an `OSError` explains itself. Any other is a bug, so it is logged, and the line names
    the log.
    """
    if isinstance(error, (TowerError, OSError)):
        return describe(error)
    summary = f"unexpected {text.one_line(describe(error))}"
    try:
        _log(error)
    except OSError as log_error:
        return f"{summary} (no log could be written: {describe(log_error)})"
    return f"{summary} (traceback in {path()})"


def _log(error: Exception) -> None:
    """Log the traceback, unless it is the last one logged. A page that refreshes meets the same bug again."""
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    details = text.printable("".join(lines))
    paths.make_private_dir(paths.data_dir())
    logged = files.read_bytes(path()) or b""
    if logged.endswith(f"{details}\n".encode()):
        return
    if len(logged) > _ROTATE_AT_BYTES:  # Before writing, so that the file we name holds this traceback.
        files.rotate(path())
    python_version = sys.version.split()[0]
    heading = f"{times.iso(int(time.time()))} Python {python_version} on {sys.platform}"
    files.append(path(), f"{heading}\n{details}")
