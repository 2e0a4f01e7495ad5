"""Where Claude Code keeps its files, and whose they are."""

from __future__ import annotations

import os

from tower.core.quota import Account

NAME = "claude"
TITLE = "Claude"
HOW_TO_GET = "npm install -g @anthropic-ai/claude-code"
TESTED_VERSION = "2.1.358"


def config_dir() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"))


def account() -> Account:
    """Each config folder holds one login."""
    folder = os.path.realpath(config_dir())
    return Account(NAME, "default" if folder == os.path.realpath(os.path.expanduser("~/.claude")) else folder)


def user_settings() -> str:
    return os.path.join(config_dir(), "settings.json")


def local_settings(folder: str) -> str:
    return os.path.join(folder, ".claude", "settings.local.json")


def session_folder(transcript: str) -> str:
    return transcript.removesuffix(".jsonl")


def tool_results(transcript: str) -> str:
    """The one folder outside the project that the model may read with no prompt."""
    return os.path.join(session_folder(transcript), "tool-results")
