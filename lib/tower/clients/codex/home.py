"""Where Codex keeps its files, and whose they are.

An account is a config folder. Its name is `default` for `~/.codex`, and the folder's path for any other.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice

from tower.core import text
from tower.core.json_fields import as_str
from tower.core.quota import Account
from tower.store import files

NAME = "codex"
TITLE = "Codex"
HOW_TO_GET = "npm install -g @openai/codex"
TESTED_VERSION = "0.177.3"

_DEFAULT_FOLDER = "~/.codex"
_ROLLOUTS_SEARCHED_FOR_LOGIN = 20
_HEADER_BYTES_READ = 2**16


def config_dir() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("CODEX_HOME") or _DEFAULT_FOLDER))


def folder_of(owner: Account) -> str:
    """Return an account's config folder."""
    return os.path.expanduser(_DEFAULT_FOLDER) if owner.name == "default" else owner.name


def sessions_folder(config_folder: str) -> str:
    """Return the folder that holds rollouts as `YEAR/MONTH/DAY/rollout-TIME-THREAD.jsonl`."""
    return os.path.join(config_folder, "sessions")


def archive_folder(config_folder: str) -> str:
    """Return the folder to which `codex archive` moves rollouts."""
    return os.path.join(config_folder, "archived_sessions")


def account() -> Account:
    """Return the account of the config folder in use."""
    folder = os.path.realpath(config_dir())
    is_default = folder == os.path.realpath(os.path.expanduser(_DEFAULT_FOLDER))
    return account_named("default" if is_default else folder)


def account_named(name: str) -> Account:
    """Return any config folder's account, with the login that last started a session there.

    Tower does not open the credentials, and the only other files that name the login are the rollouts.
    """
    without_login = Account(NAME, name)
    rollouts = _rollouts_newest_first(sessions_folder(folder_of(without_login)))
    for path in islice(rollouts, _ROLLOUTS_SEARCHED_FOR_LOGIN):
        if login := _login_of(path):
            return Account(NAME, name, login)
    return without_login


def is_of_another_login(rollout_path: str, owner: Account) -> bool:
    """Return whether a rollout is known to belong to some other login than the account's."""
    if not owner.login:
        return False
    return _login_of(rollout_path) not in ("", owner.login)


def plan_title(plan: object) -> str | None:
    """Return `Edu plus` for `edu_plus`, or None for no plan. The set of plans is open, so none is listed."""
    name = as_str(plan)
    if name in ("", "unknown"):
        return None
    return name.replace("_", " ").capitalize()


def _login_of(rollout_path: str) -> str:
    """Return a checksum of the login that started a session. It is empty for an API key or an older Codex."""
    if not os.path.isfile(rollout_path) or not os.access(rollout_path, os.R_OK):
        return ""
    start = files.read_bytes(rollout_path, _HEADER_BYTES_READ) or b""
    header = start.partition(b"\n")[0]
    creator = re.search(rb'"creator_account_id": ?"([^"]+)"', header)
    if not creator:
        return ""
    return text.checksum(creator[1].decode(errors="replace"))


def _rollouts_newest_first(folder: str) -> Iterator[str]:
    """Yield rollouts by when they were started, which the names of the folders and files spell out."""
    if not os.path.isdir(folder) or not os.access(folder, os.R_OK):
        return
    for name in sorted(os.listdir(folder), reverse=True):
        path = os.path.join(folder, name)
        if name.endswith(".jsonl"):
            yield path
        elif name.isdecimal():
            yield from _rollouts_newest_first(path)
