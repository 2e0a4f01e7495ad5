"""Putting `tower` on the PATH of the model's shell."""

from __future__ import annotations

import os
import shlex
import shutil
from contextlib import suppress

from tower.clients import wiring
from tower.core import text
from tower.store import files, paths


def reach_tower() -> bool:
    """Works from SessionStart alone, whose environment file the client runs before each command."""
    own, exports = wiring.own_command(), os.environ.get("CLAUDE_ENV_FILE")
    if not exports or not own or wiring.is_on_path(own):
        return shutil.which("tower") is not None
    # A folder with nothing else in it: the environment's own would hide the project's Python.
    folder = paths.private(os.path.join(paths.usable_state_dir(), f"tower-bin-{text.checksum(own)}"))
    with suppress(FileExistsError):
        os.symlink(own, os.path.join(folder, "tower"))
    line = f'export PATH={shlex.quote(folder)}:"$PATH"'
    if line not in (files.read_text(exports) or ""):
        files.append(exports, line)
    return True
