"""Which statusline commands have been seen to run Tower's statusline.

Another program can wrap Tower's and keep its command in a file of its own, so no reading of the settings can
tell. The statusline therefore leaves a stamp, named after the command that was in force when it ran.
"""

from __future__ import annotations

import os

from tower.core import text
from tower.core.fast_typing import NamedTuple
from tower.store import files, paths


class StatuslineRun(NamedTuple):
    at: float
    script: str  # Which copy of Tower it was.


def note(command: str, script: str) -> None:
    """Record that `script` runs while `command` is the statusline in force."""
    paths.usable_state_dir()
    content = os.fsencode(os.path.abspath(script))
    if files.read_bytes(_stamp(command)) == content:
        os.utime(_stamp(command))
    else:
        files.replace(_stamp(command), content, durable=False)


def last(command: str) -> StatuslineRun | None:
    """Return the last run of Tower's statusline under `command`, unless that copy of Tower is gone."""
    if paths.state_dir_problem():
        return None
    script = os.fsdecode(files.read_bytes(_stamp(command)) or b"")
    return StatuslineRun(os.path.getmtime(_stamp(command)), script) if os.path.isfile(script) else None


def _stamp(command: str) -> str:
    return os.path.join(paths.state_dir(), f"statusline-{text.checksum(command)}.ran")
