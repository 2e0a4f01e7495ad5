"""Putting `tower` on the PATH of the model's shell, so that the model can run `tower search`."""

from __future__ import annotations

import os
import shlex
import shutil
from contextlib import suppress

from tower.clients import wiring
from tower.core import text
from tower.store import files, paths


def put_tower_on_path() -> bool:
    """Add `tower` to the model's PATH if need be, and return whether the model can now run it.

    Only a SessionStart hook can add it. The client gives that hook a file, which it runs before each command.
    """
    executable = wiring.own_command()
    environment_file = os.environ.get("CLAUDE_ENV_FILE")
    if not environment_file or not executable or wiring.is_on_path(executable):
        return shutil.which("tower") is not None
    export = f'export PATH={shlex.quote(_folder_with_link_to(executable))}:"$PATH"'
    if export not in (files.read_text(environment_file) or ""):
        files.append(environment_file, export)
    return True


def _folder_with_link_to(executable: str) -> str:
    """Return a folder that holds only a link to `tower`.

    The executable's own folder will not do: it also holds Tower's Python, which would hide the project's.
    """
    folder = paths.make_private_dir(
        os.path.join(paths.usable_state_dir(), f"tower-bin-{text.checksum(executable)}")
    )
    with suppress(FileExistsError):
        os.symlink(executable, os.path.join(folder, "tower"))
    return folder
