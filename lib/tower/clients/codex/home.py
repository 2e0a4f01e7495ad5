"""Where Codex keeps its files, and whose they are."""

from __future__ import annotations

import os

from tower.core import loose
from tower.core.quota import Account

NAME = "codex"
TITLE = "Codex"
HOW_TO_GET = "npm install -g @openai/codex"
TESTED_VERSION = "0.177.3"


def config_dir() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("CODEX_HOME") or "~/.codex"))


def account() -> Account:
    """Each config folder holds one login."""
    folder = os.path.realpath(config_dir())
    return Account(NAME, "default" if folder == os.path.realpath(os.path.expanduser("~/.codex")) else folder)


def folder_of(owner: Account) -> str:
    return os.path.expanduser("~/.codex") if owner.name == "default" else owner.name


def rollout_folders(folder: str) -> list[str]:
    """Where the config folder `folder` has rollouts: by date of creation, and archived."""
    return [os.path.join(folder, "sessions"), os.path.join(folder, "archived_sessions")]


def plan_title(plan: object) -> str | None:
    """`Edu plus` from `edu_plus`. The set of plans is open."""
    return None if plan == "unknown" else loose.text(plan).replace("_", " ").capitalize() or None
