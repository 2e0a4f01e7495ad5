"""Codex's configuration as a run with the user's arguments will see it."""

from __future__ import annotations

import os
import sys

from tower.clients import agent
from tower.clients.codex import home
from tower.core.errors import Status, TowerError
from tower.core.json_fields import (
    Json,
    as_str,
    get_object,
)
from tower.store import files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def in_force(project: str, arguments: list[str]) -> Json:
    """Top-level keys: the user's file, its profile, the project's file, then `-c`."""
    flags = dict(map(_override, agent.values(arguments, "-c", "--config")))
    users = _read(os.path.join(home.config_dir(), "config.toml"))
    chosen = [users.get("profile"), flags.get("profile"), *agent.values(arguments, "-p", "--profile")]
    profile = next(filter(None, map(as_str, reversed(chosen))), "")
    if profile:
        users |= get_object(users.get("profiles"), profile)
        users |= _read(os.path.join(home.config_dir(), f"{profile}.config.toml"))
    projects = _read(os.path.join(project, ".codex", "config.toml"))
    projects.pop("model_provider", None)  # Codex lets no project choose that.
    return users | projects | flags


def _read(path: str) -> Json:
    try:
        return tomllib.loads(files.read_text(path) or "")
    except tomllib.TOMLDecodeError as error:
        raise TowerError(f"{path}: {error}", status=Status.USAGE) from error


def _override(word: str) -> tuple[str, object]:
    """A value that is not TOML is taken as text, as Codex takes it."""
    key, _, value = word.partition("=")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()
