"""Which statusline commands have been seen to run Tower's statusline.

Another program can wrap Tower's statusline and keep Tower's command in a file of its own. The client's
settings then do not show that Tower runs. So the statusline leaves a stamp file, named after the command that
was in force when it ran.
"""

from __future__ import annotations

import os

from tower.core import text
from tower.core.fast_typing import NamedTuple
from tower.store import files, paths


class StatuslineRun(NamedTuple):
    at: float
    script: str  # The path of the executable, which shows which copy of Tower ran.


def record(command: str, script: str) -> None:
    """Record that `script` runs while `command` is the statusline in force."""
    paths.usable_state_dir()  # This creates the folder, or raises if it is unsafe.
    stamp = _stamp_path(command)
    content = os.fsencode(os.path.abspath(script))
    if files.read_bytes(stamp) == content:
        os.utime(stamp)
    else:
        files.replace(stamp, content, durable=False)


def last(command: str) -> StatuslineRun | None:
    """Return the last run of Tower's statusline under `command`, unless that copy of Tower is gone."""
    if paths.state_dir_problem():
        return None
    stamp = _stamp_path(command)
    script = os.fsdecode(files.read_bytes(stamp) or b"")
    if not os.path.isfile(script):
        return None
    return StatuslineRun(at=os.path.getmtime(stamp), script=script)


def _stamp_path(command: str) -> str:
    return os.path.join(paths.state_dir(), f"statusline-{text.checksum(command)}.ran")
