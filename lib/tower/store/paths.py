"""Where Tower keeps things. Paths are strings here, because the hot path cannot afford pathlib."""

from __future__ import annotations

import os
import stat
import sys

from tower.core.errors import TowerError


class UnusableFolder(TowerError):
    pass


def state_dir() -> str:
    # Not under TMPDIR: on macOS that differs between the statusline and its readers.
    return os.environ.get("TOWER_STATE_DIR") or f"/tmp/tower-{os.getuid()}"


def config_dir() -> str:
    return _under("XDG_CONFIG_HOME", "~/.config")


def data_dir() -> str:
    """Return the folder that platformdirs would. The hot path needs it, and has no packages."""
    mac = sys.platform == "darwin"
    return _under("XDG_DATA_HOME", "~/Library/Application Support" if mac else "~/.local/share")


def cache_dir() -> str:
    import platformdirs  # The hot path has no packages, and never needs the cache.

    return platformdirs.user_cache_dir("tower")


def _under(variable: str, default: str) -> str:
    return os.path.join(os.environ.get(variable, "").strip() or os.path.expanduser(default), "tower")


def private(folder: str) -> str:
    """Make `folder` if need be, for the user alone, and give it back."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    return folder


def state_dir_problem() -> str | None:
    """Why the state folder must not be used, if it exists. Anyone could have made it: /tmp is shared."""
    folder = state_dir()
    try:
        found = os.lstat(folder.rstrip("/") or "/")
    except FileNotFoundError:
        return None
    except OSError as error:
        return f"{folder} cannot be reached: {error.strerror}"
    if stat.S_ISLNK(found.st_mode):
        return f"{folder} is a link"
    if not stat.S_ISDIR(found.st_mode):
        return f"{folder} is not a folder"
    if found.st_uid != os.getuid():
        return f"{folder} belongs to another user (uid {found.st_uid})"
    if found.st_mode & 0o700 != 0o700 or not os.access(folder, os.W_OK):
        return f"{folder} is not writable"
    return None


def usable_state_dir() -> str:
    """The state folder, made if need be and closed to others."""
    folder, problem = state_dir(), None
    if not os.path.lexists(folder):
        try:
            private(folder)
        except OSError as error:
            problem = f"{folder} cannot be made: {error.strerror}"
    problem = problem or state_dir_problem()
    if problem:
        raise UnusableFolder(
            f"the state folder {problem}", hint="set TOWER_STATE_DIR to a folder of your own"
        )
    if os.stat(folder).st_mode & 0o077:
        os.chmod(folder, 0o700)
    return folder
