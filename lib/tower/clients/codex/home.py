"""Where Codex keeps its files, and whose they are."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice

from tower.core import text
from tower.core.json_fields import (
    as_str,
)
from tower.core.quota import Account
from tower.store import files

NAME = "codex"
TITLE = "Codex"
HOW_TO_GET = "npm install -g @openai/codex"
TESTED_VERSION = "0.177.3"
_ROLLOUTS_ASKED = 20
_HEADER_READ = 2**16


def config_dir() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("CODEX_HOME") or "~/.codex"))


def account() -> Account:
    """Return the config folder in use, with the login that last started a session there."""
    folder = os.path.realpath(config_dir())
    return account_named("default" if folder == os.path.realpath(os.path.expanduser("~/.codex")) else folder)


def account_named(name: str) -> Account:
    """Return any config folder's account. Credentials aside, Codex names a login only in its rollouts."""
    unknown = Account(NAME, name)
    newest = islice(_newest_first(os.path.join(folder_of(unknown), "sessions")), _ROLLOUTS_ASKED)
    return unknown._replace(login=next(filter(None, map(login_of, newest)), ""))


def login_of(rollout: str) -> str:
    """Return a checksum of the login that started a session. It is empty for an API key or an older Codex."""
    readable = os.path.isfile(rollout) and os.access(rollout, os.R_OK)
    header = (files.read_bytes(rollout, _HEADER_READ) or b"").partition(b"\n")[0] if readable else b""
    creator = re.search(rb'"creator_account_id": ?"([^"]+)"', header)
    return text.checksum(creator[1].decode(errors="replace")) if creator else ""


def is_of_another_login(rollout: str, owner: Account) -> bool:
    return bool(owner.login) and login_of(rollout) not in ("", owner.login)


def _newest_first(folder: str) -> Iterator[str]:
    """Yield rollouts by when they were started, which the names of the folders and files spell out."""
    names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    for name in sorted(names, reverse=True):
        path = os.path.join(folder, name)
        if name.endswith(".jsonl"):
            yield path
        elif name.isdecimal():
            yield from _newest_first(path)


def folder_of(owner: Account) -> str:
    return os.path.expanduser("~/.codex") if owner.name == "default" else owner.name


def rollout_folders(folder: str) -> list[str]:
    """Where the config folder `folder` has rollouts: by date of creation, and archived."""
    return [os.path.join(folder, "sessions"), os.path.join(folder, "archived_sessions")]


def plan_title(plan: object) -> str | None:
    """`Edu plus` from `edu_plus`. The set of plans is open."""
    return None if plan == "unknown" else as_str(plan).replace("_", " ").capitalize() or None
