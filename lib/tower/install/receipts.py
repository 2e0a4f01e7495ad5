"""What the installer remembers of each file that it changed, and its backups. Settings can hold secrets, so
both are private, and live in the data folder rather than in someone's dotfiles repository."""

from __future__ import annotations

import hashlib
import json
import os
import time
from pathlib import Path
from typing import NamedTuple

from tower.core.json_fields import (
    parse_object,
)
from tower.store import files, paths

VERSION = 1
_BACKUPS_KEPT = 10


class Receipt(NamedTuple):
    path: str
    before: bytes | None  # The file without Tower; None if there was none.
    after: bytes  # The file as the installer left it.
    made_folder: bool


def _root() -> Path:
    return Path(paths.data_dir(), "installs")


def folder(path: str) -> Path:
    """Where all that concerns one settings file is kept."""
    return _root() / hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def find(path: str) -> Receipt | None:
    return _read(folder(path) / "receipt.json")


def wired_files() -> list[str]:
    """Every file that Tower was installed into, not uninstalled from, and that is still there."""
    every = filter(None, map(_read, _root().glob("*/receipt.json")))
    return sorted(receipt.path for receipt in every if os.path.exists(receipt.path))


def keep(receipt: Receipt) -> None:
    before = None if receipt.before is None else _text(receipt.before)
    fields = {"version": VERSION, **receipt._asdict(), "before": before, "after": _text(receipt.after)}
    files.replace(_made(receipt.path) / "receipt.json", json.dumps(fields, indent=2).encode() + b"\n")


def discard(path: str) -> None:
    (folder(path) / "receipt.json").unlink(missing_ok=True)


def back_up(path: str, raw: bytes) -> Path:
    """Keep a copy. The first copy of a file stays for good, beside the latest few."""
    older = sorted(folder(path).glob("*.bak"))
    moment = time.time_ns()
    stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(moment // 10**9))
    backup = _made(path) / f"{stamp}.{moment // 10**6 % 1000:03}Z.bak"
    files.replace(backup, raw)
    for surplus in older[1 : 2 - _BACKUPS_KEPT]:
        surplus.unlink()
    return backup


def _made(path: str) -> Path:
    return Path(paths.private(str(folder(path))))


def _read(file: Path) -> Receipt | None:
    fields = parse_object(files.read_bytes(file) or b"")
    path, before, after = fields.get("path"), fields.get("before"), fields.get("after")
    if fields.get("version") != VERSION or not isinstance(path, str) or not isinstance(after, str):
        return None
    original = _bytes(before) if isinstance(before, str) else None
    return Receipt(path, original, _bytes(after), fields.get("made_folder") is True)


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
