"""The files that Tower can be wired into."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from tower.clients import wiring
from tower.clients.claude import home as claude_home
from tower.clients.claude import install as claude_entries
from tower.clients.claude import settings
from tower.clients.codex import install as codex_entries
from tower.core.json_fields import Json


class Entries(Protocol):
    """What Tower puts into one client's settings. No method changes its arguments."""

    def misshapen(self, current: Json) -> str | None: ...
    def add(self, current: Json, site: wiring.Installation) -> Json: ...
    def remove(self, current: Json, before: Json, after: Json) -> Json: ...
    def differences(self, old: Json, new: Json) -> dict[str, str | None]: ...
    def obstacles(self, installed: Json) -> Iterator[str]: ...


class Target(NamedTuple):
    path: str
    entries: Entries
    flag: str = ""  # The one that picks this file.


def user(compact_at: int | None = None) -> Target:
    return Target(claude_home.user_settings(), claude_entries.ClaudeEntries((), compact_at))


def project(folder: str, compact_at: int | None = None) -> Target:
    """The project's local file, not the one that is committed: the paths are this machine's."""
    path = claude_home.local_settings(folder)
    weaker_paths = (claude_home.shared_settings(folder), claude_home.user_settings())
    weaker = tuple(
        file.settings for file in settings.found(folder) if file.path in weaker_paths and not file.faults
    )
    return Target(path, claude_entries.ClaudeEntries(weaker, compact_at), "--project")


def codex() -> Target:
    return Target(codex_entries.path(), codex_entries.CodexEntries(), "--codex")
