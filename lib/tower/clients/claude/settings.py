"""Which of Claude Code's settings files are in force. The hooks, the loop and the doctor all ask here.

A *layer* is the contents of one file. Every list of files or layers has the strongest first. The client skips
a whole file that has certain mistakes, which are called its *faults* here.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping

from tower.clients import settings_file
from tower.clients.claude import home
from tower.core.fast_typing import Literal, NamedTuple
from tower.core.json_fields import Json, get_list, get_object, get_objects
from tower.store import files

RuleKind = Literal["allow", "deny", "ask"]

_FIELD_TYPES = {"model": str, "env": dict, "permissions": dict, "statusLine": dict, "disableAllHooks": bool}
_TYPE_NAMES = {str: "text", dict: "an object", bool: "true or false"}
# A malformed hook of these events makes the client skip the file. For other events it skips only the hook.
_GUARD_EVENTS = ("PreToolUse", "PermissionRequest")
_GIT_LINK_PREFIX = "gitdir: "
_LONGEST_PATH = 4096


class SettingsFile(NamedTuple):
    path: str
    settings: Json
    faults: tuple[str, ...] = ()  # The mistakes for which the client skips the whole file.
    skipped_entries: tuple[str, ...] = ()  # The mistakes for which it skips only one entry.

    @property
    def managed(self) -> bool:
        """Whether this is the administrator's file, which overrides all others."""
        return self.path == _managed_path()


def paths(folder: str) -> list[str]:
    """Return the files that apply to a client started in `folder`, strongest first.

    The local file at a repository's root applies everywhere in the repository. The shared file beside it does
    not.
    """
    return [
        _managed_path(),
        home.local_settings(_repository_root(folder)),
        home.local_settings(folder),
        home.shared_settings(folder),
        home.user_settings(),
    ]


def load_files(folder: str) -> list[SettingsFile]:
    """Return each of `paths` that exists, once, even if it has faults."""
    by_real_path = {os.path.realpath(path): path for path in paths(folder) if os.path.exists(path)}
    return [_load(path) for path in by_real_path.values()]


def layers(folder: str) -> list[Json]:
    """Return the settings that a client started in `folder` uses, strongest first."""
    return [file.settings for file in load_files(folder) if not file.faults]


def rules(layers: list[Json], kind: RuleKind = "allow") -> list[str]:
    """Return the permission rules of one kind, from all the layers."""
    entries = []
    for layer in layers:
        entries += get_list(layer, "permissions", kind)
    return [entry for entry in entries if isinstance(entry, str)]


def environment(layers: list[Json], inherited: Mapping[str, str]) -> dict[str, str]:
    """Return the client's environment, once the layers have added their variables to the inherited ones."""
    env = dict(inherited)
    for layer in reversed(layers):
        for name, value in get_object(layer, "env").items():
            env[name] = str(value)
    return env


def known_faults(layer: Json) -> Iterator[str]:
    """Yield the common mistakes for which the client skips a whole file. Only the client knows them all."""
    for field, field_type in _FIELD_TYPES.items():
        if field in layer and not isinstance(layer[field], field_type):
            yield f"{field} must be {_TYPE_NAMES[field_type]}"
    for event in _GUARD_EVENTS:
        for group in get_list(layer, "hooks", event):
            for hook in get_objects(group, "hooks"):
                is_command_hook = hook.get("type", "command") == "command"
                if is_command_hook and not isinstance(hook.get("command"), str):
                    yield f"a {event} hook has no command"


def _managed_path() -> str:
    folder = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    return os.path.join(folder, "managed-settings.json")


def _load(path: str) -> SettingsFile:
    try:
        layer = settings_file.load(path)
    except settings_file.Unreadable as error:
        reason = str(error).removeprefix(path).lstrip(", ")
        return SettingsFile(path, {}, faults=(reason,))
    return SettingsFile(path, layer, faults=tuple(dict.fromkeys(known_faults(layer))))


def _repository_root(start: str) -> str:
    """Return the root of the git repository around `start`, or `start` if it is in none."""
    folder = os.path.realpath(start)
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return start
        folder = parent
    return _main_work_tree(folder)


def _main_work_tree(work_tree: str) -> str:
    """Return the work tree that this one is linked to, or this one itself.

    In a linked work tree, `.git` is a file that names a git folder. The file `commondir` in that folder leads
    on to the `.git` of the main work tree.
    """
    link = _first_line(os.path.join(work_tree, ".git"))
    if not link.startswith(_GIT_LINK_PREFIX):
        return work_tree
    own_git_folder = os.path.join(work_tree, link.removeprefix(_GIT_LINK_PREFIX))
    path_to_common = _first_line(os.path.join(own_git_folder, "commondir"))
    common_git_folder = os.path.normpath(os.path.join(own_git_folder, path_to_common))
    if path_to_common and os.path.basename(common_git_folder) == ".git":
        return os.path.dirname(common_git_folder)
    return work_tree


def _first_line(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    contents = os.fsdecode(files.read_bytes(path, _LONGEST_PATH) or b"")
    return contents.partition("\n")[0].strip()
