"""Where Claude Code keeps its files, and whose they are."""

from __future__ import annotations

import json
import os

from tower.core import text
from tower.core.json_fields import (
    as_object,
    get_str,
)
from tower.core.quota import Account
from tower.store import files

NAME = "claude"
TITLE = "Claude"
HOW_TO_GET = "npm install -g @anthropic-ai/claude-code"
TESTED_VERSION = "2.1.358"
_LOGIN_KEY = b'"oauthAccount"'
_LONGEST_LOGIN = 2**14


def config_dir() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"))


def account() -> Account:
    """Return the config folder in use, with whoever is logged in there now."""
    return account_named(_account_name())


def account_named(name: str) -> Account:
    """Return any config folder's account, with whoever is logged in there now."""
    return Account(NAME, name, _login(profile_path(name)))


def profile_path(name: str) -> str:
    """Return the path of an account's `.claude.json`, which names its login. The tokens are elsewhere."""
    if name != "default":
        return os.path.join(name, ".claude.json")
    moved = os.environ.get("CLAUDE_CONFIG_DIR") and _account_name() == name
    return os.path.join(config_dir() if moved else os.path.expanduser("~"), ".claude.json")


def has_stored_login(owner: Account) -> bool:
    """Return whether someone has logged in there. A token in the environment leaves no trace."""
    folder = os.path.expanduser("~/.claude") if owner.name == "default" else owner.name
    return bool(owner.login) or os.path.exists(os.path.join(folder, ".credentials.json"))


def _account_name() -> str:
    folder = os.path.realpath(config_dir())
    return "default" if folder == os.path.realpath(os.path.expanduser("~/.claude")) else folder


def _login(profile: str) -> str:
    """Return a checksum of the user and the organisation, or nothing. Each organisation has its own quota.

    The file grows to megabytes, so only the one object in it is parsed.
    """
    readable = os.path.isfile(profile) and os.access(profile, os.R_OK)
    raw = (files.read_bytes(profile) or b"") if readable else b""
    start = raw.rfind(_LOGIN_KEY)
    if start < 0:
        return ""
    rest = raw[start + len(_LOGIN_KEY) : start + _LONGEST_LOGIN].decode(errors="replace").lstrip(" \t\r\n:")
    try:
        login = as_object(json.JSONDecoder().raw_decode(rest)[0])
    except ValueError:
        return ""
    ids = [get_str(login, "accountUuid"), get_str(login, "organizationUuid")]
    return text.checksum("/".join(ids)) if any(ids) else ""


def user_settings() -> str:
    return os.path.join(config_dir(), "settings.json")


def shared_settings(folder: str) -> str:
    return os.path.join(folder, ".claude", "settings.json")


def local_settings(folder: str) -> str:
    return os.path.join(folder, ".claude", "settings.local.json")


def session_folder(transcript: str) -> str:
    return transcript.removesuffix(".jsonl")


def tool_results(transcript: str) -> str:
    """The one folder outside the project that the model may read with no prompt."""
    return os.path.join(session_folder(transcript), "tool-results")
