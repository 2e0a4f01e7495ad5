"""Answers and digests in the user's cache folder. One that is spoilt, or of another version, is empty."""

from __future__ import annotations

import json
import os
import zlib

from tower.core.json_fields import (
    Json,
    parse_object,
)
from tower.core.quota import Account
from tower.store import files, paths

VERSION = 1


def path(account: Account, subject: str) -> str:
    owner = account.name if account.name == "default" else f"{zlib.crc32(os.fsencode(account.name)):08x}"
    name = "-".join(filter(None, (account.provider, owner, account.login, subject)))
    return os.path.join(paths.cache_dir(), f"{name}.json")


def load(path: str) -> Json:
    document = parse_object(files.read_bytes(path) or b"")
    return document if document.get("version") == VERSION else {}


def save(path: str, document: Json) -> None:
    paths.private(os.path.dirname(path))
    files.replace(path, json.dumps({"version": VERSION, **document}).encode(), durable=False)
