"""Removing the data that Tower made. What the user wrote, config and rules, is not Tower's to remove."""

from __future__ import annotations

import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from tower.core.errors import TowerError
from tower.install import receipts
from tower.store import paths, sessions

# TOWER_STATE_DIR may name a folder that holds other things too.
_STATE_FILES = (
    "state.json",
    "state.json.tmp",
    "state.lock",
    sessions.FOLDER,
    "faults.log",
    "faults.log.1",
    "*.ran",
    "tower-bin-*",
)


def doomed(still_wired: list[str]) -> list[Path]:
    """What a purge removes. Files that are `still_wired` keep their receipts and backups."""
    data, cache, state = Path(paths.data_dir()), Path(paths.cache_dir()), Path(paths.state_dir())
    spared = {receipts.folder(path) for path in still_wired}
    found = [*_all_but(data, spared), cache]
    if not paths.state_dir_problem():
        ours = {file for pattern in _STATE_FILES for file in state.glob(pattern)}
        found += _all_but(state, set(state.glob("*")) - ours)
    return [path for path in found if path.exists()]


def require_no_loop() -> None:
    for lock in Path(paths.data_dir()).glob("*/**/*lock"):
        try:
            with FileLock(lock, timeout=0):
                continue
        except Timeout as error:
            raise TowerError(
                f"a loop is running (it holds {lock}), so nothing was changed",
                hint="run `tower stop` in its project first",
            ) from error


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _all_but(path: Path, spared: set[Path]) -> list[Path]:
    if not any(it.is_relative_to(path) for it in spared):
        return [path]
    return (
        [] if path in spared else [it for child in sorted(path.glob("*")) for it in _all_but(child, spared)]
    )
