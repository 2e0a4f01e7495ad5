"""Carrying a plan out: under a lock, after a backup, and so that the file stays the file that it was."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tower.clients import settings_file
from tower.core.errors import TowerError
from tower.install import receipts
from tower.install.plans import Plan
from tower.store import files, paths

_LOCK = "install.lock"
_PATIENCE = 10


@contextmanager
def locked() -> Iterator[None]:
    """Make a plan and carry it out inside this."""
    lock = FileLock(os.path.join(paths.private(paths.data_dir()), _LOCK))
    try:
        lock.acquire(_PATIENCE)
    except Timeout as error:
        raise TowerError(
            f"another install holds {lock.lock_file}", hint="try again when it has ended"
        ) from error
    try:
        yield
    finally:
        lock.release()


def carry_out(plan: Plan) -> Path | None:
    """Gives the backup, if one was made."""
    path, backup = plan.target.path, None
    real = Path(os.path.realpath(path))
    if plan.changes and plan.old is not None:
        _require_writable(real)
        backup = receipts.back_up(path, plan.old)
    earlier = receipts.find(path)
    if plan.receipt and plan.receipt != earlier:
        receipts.keep(plan.receipt)  # First, so that no change is ever made and not remembered.
    if settings_file.read(path) != plan.old:  # The client saves this file too, and takes no lock of ours.
        raise TowerError(f"{path} changed just now, so it was left alone", hint="run the command again")
    if plan.changes and plan.new is not None:
        _write(real, plan.new)
    elif plan.changes:
        real.unlink()
        if earlier and earlier.made_folder and not any(real.parent.iterdir()):
            real.parent.rmdir()
    if not plan.receipt:
        receipts.discard(path)
    return backup


def _require_writable(file: Path) -> None:
    # A rename would get past the file's mode, which is how Nix and chezmoi say "edit the source".
    if not (
        file.stat().st_mode & stat.S_IWUSR and os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
    ):
        raise TowerError(
            f"{file} is read-only",
            hint="make it and its folder writable or, if it is generated, copy the changes from --dry-run",
        )


def _write(file: Path, raw: bytes) -> None:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        files.replace(file, raw, mode=0o644)
        return
    was = file.stat()
    if was.st_nlink > 1:  # A rename would part the file from its other names.
        with file.open("r+b") as opened:
            opened.write(raw)
            opened.truncate()
        return
    files.replace(file, raw, mode=stat.S_IMODE(was.st_mode))
    if os.geteuid() == 0 or was.st_gid in os.getgroups():
        os.chown(file, was.st_uid if os.geteuid() == 0 else -1, was.st_gid)
    file.chmod(stat.S_IMODE(was.st_mode))  # The umask had its say above.
