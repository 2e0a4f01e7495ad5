"""JSON files in the cache folder, such as a client's last answer about its usage.

Anything here can be made again. So a file that is damaged, or of another version, reads as empty.
"""

from __future__ import annotations

import json
import os
import zlib

from tower.core.json_fields import Json, parse_object
from tower.core.quota import Account
from tower.store import files, paths

VERSION = 1


def path(account: Account, subject: str) -> str:
    """Return the path of the account's cache file on this subject."""
    parts = (account.provider, _short_name(account), account.login, subject)
    name = "-".join(part for part in parts if part)
    return os.path.join(paths.cache_dir(), f"{name}.json")


def _short_name(account: Account) -> str:
    """Return the account's name in a form that fits in a file name. It may be the path of a folder."""
    if account.name == "default":
        return account.name
    return f"{zlib.crc32(os.fsencode(account.name)):08x}"


def load(path: str) -> Json:
    document = parse_object(files.read_bytes(path) or b"")
    return document if document.get("version") == VERSION else {}


def save(path: str, document: Json) -> None:
    paths.make_private_dir(os.path.dirname(path))
    files.replace(path, json.dumps({"version": VERSION, **document}).encode(), durable=False)
