"""Which of Claude Code's settings files are in force. The hooks, the loop and the doctor all ask here."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from tower.clients import settings_file
from tower.clients.claude import home
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    Json,
    get_list,
    get_object,
    get_objects,
)
from tower.store import files

_KINDS = {str: "text", dict: "an object", bool: "true or false"}
_FIELDS = {"model": str, "env": dict, "permissions": dict, "statusLine": dict, "disableAllHooks": bool}
_GUARDS = ("PreToolUse", "PermissionRequest")  # A malformed hook of any other event costs only itself.
_LONGEST_PATH = 4096


class SettingsFile(NamedTuple):
    path: str
    settings: Json
    faults: tuple[str, ...] = ()  # Why the client skips it.
    slips: tuple[str, ...] = ()  # Entries that it skips.

    @property
    def managed(self) -> bool:
        return self.path == managed_path()


def managed_path() -> str:
    folder = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    return os.path.join(folder, "managed-settings.json")


def paths(folder: str) -> list[str]:
    """Return the files that apply to a client started in `folder`, strongest first.

    The local file at the repository's root applies everywhere in it. The shared one beside it does not.
    """
    return [
        managed_path(),
        home.local_settings(_repository_root(folder)),
        home.local_settings(folder),
        home.shared_settings(folder),
        home.user_settings(),
    ]


def found(folder: str) -> list[SettingsFile]:
    """Return those of `paths` that exist, each once, with any faults for which the client skips it."""
    by_real_path = {os.path.realpath(path): path for path in paths(folder) if os.path.exists(path)}
    return [_load(path) for path in by_real_path.values()]


def layers(folder: str) -> list[Json]:
    """Return the settings that a client started in `folder` heeds, strongest first."""
    return [file.settings for file in found(folder) if not file.faults]


def known_faults(settings: Json) -> Iterator[str]:
    """Yield the common reasons for which the client skips a whole file. Only the client knows them all."""
    for field, kind in _FIELDS.items():
        if field in settings and not isinstance(settings[field], kind):
            yield f"{field} must be {_KINDS[kind]}"
    for event in _GUARDS:
        for group in get_list(settings.get("hooks"), event):
            for hook in get_objects(group, "hooks"):
                if hook.get("type", "command") == "command" and not isinstance(hook.get("command"), str):
                    yield f"a {event} hook has no command"


def _load(path: str) -> SettingsFile:
    try:
        loaded = settings_file.load(path)
    except settings_file.Unreadable as error:
        return SettingsFile(path, {}, faults=(str(error).removeprefix(path).lstrip(", "),))
    return SettingsFile(path, loaded, faults=tuple(known_faults(loaded)))


def _repository_root(start: str) -> str:
    """Return the root of the git repository around `start`, or `start`. Linked work trees share one root."""
    folder = os.path.realpath(start)
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return start
        folder = os.path.dirname(folder)
    link = _first_line(os.path.join(folder, ".git"))
    if not link.startswith("gitdir: "):
        return folder
    own_git_folder = os.path.join(folder, link.removeprefix("gitdir: "))
    common = _first_line(os.path.join(own_git_folder, "commondir"))
    main_root, git_folder = os.path.split(os.path.normpath(os.path.join(own_git_folder, common)))
    return main_root if common and git_folder == ".git" else folder


def _first_line(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    return os.fsdecode(files.read_bytes(path, _LONGEST_PATH) or b"").partition("\n")[0].strip()


def rules(settings: list[Json], kind: str = "allow") -> list[str]:
    lists = (get_list(layer.get("permissions"), kind) for layer in settings)
    return [rule for listed in lists for rule in listed if isinstance(rule, str)]


def environment(settings: list[Json], inherited: dict[str, str]) -> dict[str, str]:
    """The environment as the client sees it once its settings have added theirs."""
    merged = dict(inherited)
    for layer in reversed(settings):
        merged.update({name: str(value) for name, value in get_object(layer, "env").items()})
    return merged
