"""Working out what an install or an uninstall would do to a settings file. Nothing here writes a file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import Enum, auto

from tower.clients import settings_file, wiring
from tower.clients.settings_file import Contents
from tower.core.errors import TowerError
from tower.core.json_fields import Json
from tower.install import json_text, receipts
from tower.install.receipts import Receipt
from tower.install.targets import Target

_HOW_TO_RETRY = "The file was not changed. Correct it, then run the command again."


class FileChange(Enum):
    """What a plan does to its file."""

    NONE = auto()
    CREATE = auto()
    EDIT = auto()
    DELETE = auto()


@dataclass(frozen=True)
class FilePlan:
    """The bytes that a settings file has, and those that it is to have. None stands for no file."""

    target: Target
    old: bytes | None
    new: bytes | None

    @property
    def change(self) -> FileChange:
        if self.old == self.new:
            return FileChange.NONE
        if self.old is None:
            return FileChange.CREATE
        if self.new is None:
            return FileChange.DELETE
        return FileChange.EDIT

    def old_settings(self) -> Json:
        return settings_file.parse(self.old, self.target.path).settings

    def new_settings(self) -> Json:
        return settings_file.parse(self.new, self.target.path).settings


@dataclass(frozen=True)
class InstallPlan(FilePlan):
    receipt: Receipt  # What a later uninstall needs to know.


@dataclass(frozen=True)
class UninstallPlan(FilePlan):
    pass


def install(target: Target, installation: wiring.Installation) -> InstallPlan:
    """Return the plan that wires `installation` into the target."""
    old, contents = _read(target.path)
    if problem := target.entries.shape_problem(contents.settings):
        raise TowerError(f"{target.path}: {problem}", hint=_HOW_TO_RETRY)
    new = _revise(contents, target.entries.add(contents.settings, installation))

    if earlier_receipt := receipts.find(target.path):
        made_folder = earlier_receipt.made_folder
    else:
        made_folder = not os.path.isdir(os.path.dirname(target.path))
    # Tower may be installed already, so the bytes to go back to are not always `old`.
    before = _without_tower(target, old, contents)
    return InstallPlan(target, old, new, Receipt(target.path, before, new, made_folder))


def uninstall(target: Target) -> UninstallPlan:
    """Return the plan that takes Tower out of the target."""
    old, contents = _read(target.path)
    new = _without_tower(target, old, contents)
    if old is not None and new is None and os.path.islink(target.path):
        # Tower made the file, but the user has since moved it and left a link. Deleting it would break that.
        new = b"{}\n"
    return UninstallPlan(target, old, new)


def _read(path: str) -> tuple[bytes | None, Contents]:
    try:
        raw = settings_file.read(path)
        return raw, settings_file.parse(raw, path)
    except settings_file.Unreadable as error:
        raise TowerError(str(error), hint=_HOW_TO_RETRY) from error


def _without_tower(target: Target, raw: bytes | None, contents: Contents) -> bytes | None:
    """Return the file's bytes without Tower's entries, or None if the file would not exist without Tower."""
    before: Json = {}
    after: Json = {}
    if receipt := receipts.find(target.path):
        if raw == receipt.after:  # Nobody has changed the file since the install.
            return receipt.before
        before = settings_file.parse(receipt.before, target.path).settings
        after = settings_file.parse(receipt.after, target.path).settings
    settings = target.entries.remove(contents.settings, before, after)
    if settings == contents.settings:
        return raw
    return _revise(contents, settings)


def _revise(contents: Contents, settings: Json) -> bytes:
    """Return the bytes of a file that holds `settings`, in the formatting and encoding of `contents`."""
    return contents.encode(json_text.revise(contents.text, settings))
