"""The installer's receipts and backups.

A receipt holds a settings file's bytes from before and after an install, so that an uninstall can tell
Tower's changes from the user's. A backup is a plain copy for the user, which Tower never reads.

Settings can hold secrets. Both are therefore private, and are kept in the data folder: the settings file's
own folder may be a dotfiles repository.
"""

from __future__ import annotations

import hashlib
import json
import os
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from tower.core.json_fields import parse_object
from tower.store import files, paths

VERSION = 1
_RECEIPT_NAME = "receipt.json"
_FOLDER_NAME_LENGTH = 12
_LATEST_BACKUPS_KEPT = 9


class Receipt(NamedTuple):
    path: str
    before: bytes | None  # The file without Tower, or None if there was no file.
    after: bytes  # The file as the installer left it.
    made_folder: bool  # The installer made the folder that the file is in.


def folder_for(settings_path: str) -> Path:
    """Return the folder that holds the receipt and the backups of one settings file."""
    digest = hashlib.sha256(os.fsencode(settings_path)).hexdigest()
    return _installs_folder() / digest[:_FOLDER_NAME_LENGTH]


def find(settings_path: str) -> Receipt | None:
    return _load(folder_for(settings_path) / _RECEIPT_NAME)


def wired_files() -> list[str]:
    """Return the path of every settings file that has a receipt and still exists."""
    found = []
    for file in _installs_folder().glob(f"*/{_RECEIPT_NAME}"):
        receipt = _load(file)
        if receipt and os.path.exists(receipt.path):
            found.append(receipt.path)
    return sorted(found)


def save(receipt: Receipt) -> None:
    fields = {
        "version": VERSION,
        "path": receipt.path,
        "before": None if receipt.before is None else _to_text(receipt.before),
        "after": _to_text(receipt.after),
        "made_folder": receipt.made_folder,
    }
    document = json.dumps(fields, indent=2) + "\n"
    files.replace(_make_folder_for(receipt.path) / _RECEIPT_NAME, document.encode())


def discard(settings_path: str) -> None:
    (folder_for(settings_path) / _RECEIPT_NAME).unlink(missing_ok=True)


def back_up(settings_path: str, raw: bytes) -> Path:
    """Save a copy of a settings file, and return its path. Only the first and the latest copies are kept."""
    folder = _make_folder_for(settings_path)
    now = datetime.now(timezone.utc)
    milliseconds = now.microsecond // 1000
    backup = folder / f"{now:%Y%m%dT%H%M%S}.{milliseconds:03}Z.bak"
    earlier_backups = sorted(folder.glob("*.bak"))
    files.replace(backup, raw)

    all_but_first = [*earlier_backups, backup][1:]
    for surplus in all_but_first[:-_LATEST_BACKUPS_KEPT]:
        surplus.unlink()
    return backup


def _installs_folder() -> Path:
    return Path(paths.data_dir(), "installs")


def _make_folder_for(settings_path: str) -> Path:
    return Path(paths.make_private_dir(str(folder_for(settings_path))))


def _load(file: Path) -> Receipt | None:
    """Return the receipt in a file, or None if it is missing, damaged or of another version."""
    fields = parse_object(files.read_bytes(file) or b"")
    path = fields.get("path")
    before = fields.get("before")
    after = fields.get("after")
    if fields.get("version") != VERSION or not isinstance(path, str) or not isinstance(after, str):
        return None
    return Receipt(
        path=path,
        before=_to_bytes(before) if isinstance(before, str) else None,
        after=_to_bytes(after),
        made_folder=fields.get("made_folder") is True,
    )


def _to_text(raw: bytes) -> str:
    """Return text that JSON can hold, and from which `_to_bytes` gets the same bytes back."""
    return raw.decode(errors="surrogateescape")


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
