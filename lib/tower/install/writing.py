"""Carrying out a plan. The settings file is backed up first, and keeps its mode, its owner and its links."""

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
from tower.install.plans import FileChange, FilePlan, InstallPlan, UninstallPlan
from tower.store import files, paths

_LOCK_NAME = "install.lock"
_LOCK_TIMEOUT_SECONDS = 10
_NEW_FILE_MODE = 0o644
_ROOT_UID = 0


@contextmanager
def locked() -> Iterator[None]:
    """Keep other installs and uninstalls out. Both make a plan and carry it out inside this block."""
    lock = FileLock(os.path.join(paths.make_private_dir(paths.data_dir()), _LOCK_NAME))
    try:
        lock.acquire(_LOCK_TIMEOUT_SECONDS)
    except Timeout as error:
        raise TowerError(
            f"another install or uninstall is running, and holds {lock.lock_file}",
            hint="Wait for it to end, then run the command again.",
        ) from error
    try:
        yield
    finally:
        lock.release()


def install(plan: InstallPlan) -> Path | None:
    """Carry out an install, and return the path of the backup if one was made."""
    backup = _back_up(plan)
    # The receipt is saved first, so that a crash cannot leave a change that Tower does not remember.
    if plan.receipt != receipts.find(plan.target.path):
        receipts.save(plan.receipt)
    _change_file(plan)
    return backup


def uninstall(plan: UninstallPlan) -> Path | None:
    """Carry out an uninstall, and return the path of the backup if one was made."""
    backup = _back_up(plan)
    _change_file(plan)
    receipts.discard(plan.target.path)
    return backup


def _real_file(plan: FilePlan) -> Path:
    """Return the file behind any symbolic links, so that the links themselves are never replaced."""
    return Path(os.path.realpath(plan.target.path))


def _back_up(plan: FilePlan) -> Path | None:
    """Back up the file if the plan changes it. A read-only file is an error, and gets no backup."""
    if plan.old is None or plan.change is FileChange.NONE:
        return None
    _require_writable(_real_file(plan))
    return receipts.back_up(plan.target.path, plan.old)


def _require_writable(file: Path) -> None:
    # A rename would get past a read-only mode, but that mode is how Nix and chezmoi say "edit the source".
    owner_may_write = file.stat().st_mode & stat.S_IWUSR
    if owner_may_write and os.access(file, os.W_OK) and os.access(file.parent, os.W_OK):
        return
    raise TowerError(
        f"{file} is read-only",
        hint=(
            "Make the file and its folder writable. If another tool generates the file, "
            "run the command with --dry-run and copy the changes into that tool's source."
        ),
    )


def _change_file(plan: FilePlan) -> None:
    # The client saves this file too, and does not take Tower's lock.
    if settings_file.read(plan.target.path) != plan.old:
        raise TowerError(
            f"{plan.target.path} changed just now, so Tower left it alone", hint="Run the command again."
        )
    file = _real_file(plan)
    new_bytes = plan.new or b""
    match plan.change:
        case FileChange.NONE:
            pass
        case FileChange.CREATE:
            file.parent.mkdir(parents=True, exist_ok=True)
            files.replace(file, new_bytes, mode=_NEW_FILE_MODE)
        case FileChange.EDIT:
            _overwrite(file, new_bytes)
        case FileChange.DELETE:
            file.unlink()
            receipt = receipts.find(plan.target.path)
            if receipt and receipt.made_folder and not any(file.parent.iterdir()):
                file.parent.rmdir()


def _overwrite(file: Path, raw: bytes) -> None:
    original = file.stat()
    if original.st_nlink > 1:  # A rename would leave the file's other hard links with the old bytes.
        with file.open("r+b") as opened:
            opened.write(raw)
            opened.truncate()
        return

    mode = stat.S_IMODE(original.st_mode)
    files.replace(file, raw, mode=mode)
    if os.geteuid() == _ROOT_UID:
        os.chown(file, original.st_uid, original.st_gid)
    elif original.st_gid in os.getgroups():
        os.chown(file, os.geteuid(), original.st_gid)
    file.chmod(mode)  # The umask may have taken bits away when the new file was made.
