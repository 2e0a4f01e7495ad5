"""Where Claude Code keeps its files, and whose they are.

An account is a config folder. Its name is `default` for `~/.claude`, and the folder's path for any other.
"""

from __future__ import annotations

import json
import os

from tower.core import text
from tower.core.json_fields import Json, as_object, get_str
from tower.core.quota import Account
from tower.store import files

NAME = "claude"
TITLE = "Claude"
HOW_TO_GET = "npm install -g @anthropic-ai/claude-code"
TESTED_VERSION = "2.1.358"

_DEFAULT_FOLDER = "~/.claude"
_PROFILE_FILE = ".claude.json"
_LOGIN_KEY = b'"oauthAccount"'
_LONGEST_LOGIN = 2**14


def config_dir() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or _DEFAULT_FOLDER))


def user_settings() -> str:
    return os.path.join(config_dir(), "settings.json")


def shared_settings(project: str) -> str:
    return os.path.join(project, ".claude", "settings.json")


def local_settings(project: str) -> str:
    return os.path.join(project, ".claude", "settings.local.json")


def session_folder(transcript: str) -> str:
    """Return the folder beside a transcript that holds the session's other files."""
    return transcript.removesuffix(".jsonl")


def tool_results(transcript: str) -> str:
    """Return the one folder outside the project that the model may read without asking."""
    return os.path.join(session_folder(transcript), "tool-results")


def profile_path(account_name: str) -> str:
    """Return the path of an account's `.claude.json`, which names its login but holds no tokens.

    The file is in the config folder if `CLAUDE_CONFIG_DIR` names that folder. Otherwise it is in `~`.
    """
    if account_name != "default":
        return os.path.join(account_name, _PROFILE_FILE)
    if os.environ.get("CLAUDE_CONFIG_DIR") and _current_account_name() == "default":
        return os.path.join(config_dir(), _PROFILE_FILE)
    return os.path.join(os.path.expanduser("~"), _PROFILE_FILE)


def account() -> Account:
    """Return the account of the config folder in use, with whoever is logged in there now."""
    return account_named(_current_account_name())


def account_named(name: str) -> Account:
    """Return any config folder's account, with whoever is logged in there now."""
    return Account(NAME, name, _login_checksum(profile_path(name)))


def has_stored_login(owner: Account) -> bool:
    """Return whether someone has logged in to this account. A token in the environment leaves no trace."""
    folder = os.path.expanduser(_DEFAULT_FOLDER) if owner.name == "default" else owner.name
    return bool(owner.login) or os.path.exists(os.path.join(folder, ".credentials.json"))


def _current_account_name() -> str:
    folder = os.path.realpath(config_dir())
    is_default = folder == os.path.realpath(os.path.expanduser(_DEFAULT_FOLDER))
    return "default" if is_default else folder


def _login_checksum(profile: str) -> str:
    """Return a checksum of the user and the organisation, or an empty string if the profile names neither.

    The organisation counts because each one has its own quota.
    """
    login = _read_login(profile)
    user = get_str(login, "accountUuid")
    organisation = get_str(login, "organizationUuid")
    if not user and not organisation:
        return ""
    return text.checksum(f"{user}/{organisation}")


def _read_login(profile: str) -> Json:
    """Return a profile's `oauthAccount`. The file grows to megabytes, so only that object is parsed."""
    if not os.path.isfile(profile) or not os.access(profile, os.R_OK):
        return {}
    contents = files.read_bytes(profile) or b""
    key_start = contents.rfind(_LOGIN_KEY)
    if key_start == -1:
        return {}
    key_end = key_start + len(_LOGIN_KEY)
    after_key = contents[key_end : key_start + _LONGEST_LOGIN].decode(errors="replace")
    try:
        login, _ = json.JSONDecoder().raw_decode(after_key.lstrip(" \t\r\n:"))
    except ValueError:
        return {}
    return as_object(login)
