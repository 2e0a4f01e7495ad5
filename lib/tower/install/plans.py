"""Working out what installing or uninstalling would make of a file. Nothing is written here."""

from __future__ import annotations

import difflib
import os
from typing import NamedTuple

from tower.clients import settings_file, wiring
from tower.clients.settings_file import Contents
from tower.core.errors import TowerError
from tower.core.json_fields import Json
from tower.install import json_text, receipts
from tower.install.receipts import Receipt
from tower.install.targets import Target
from tower.store import files

_UNTOUCHED = "the file was not changed; correct it and run the command again"


class Plan(NamedTuple):
    """`old` and `new` are None where there is no file."""

    target: Target
    old: bytes | None
    new: bytes | None
    receipt: Receipt | None = None  # What an install has to remember.

    @property
    def changes(self) -> bool:
        return self.old != self.new

    def settings(self) -> Json:
        return settings_file.parse(self.new, self.target.path).settings

    def differences(self) -> dict[str, str]:
        old = settings_file.parse(self.old, self.target.path).settings
        found = self.target.entries.differences(old, self.settings())
        return {kind: words for kind, words in found.items() if words}

    def diff(self) -> list[str]:
        old, new = (
            files.decode(raw).removesuffix("\n").split("\n") if raw else [] for raw in (self.old, self.new)
        )
        names = [os.devnull if raw is None else self.target.path for raw in (self.old, self.new)]
        return list(difflib.unified_diff(old, new, names[0], names[1], lineterm=""))


def install(target: Target, site: wiring.Installation) -> Plan:
    old, contents = _read(target)
    if problem := target.entries.misshapen(contents.settings):
        raise TowerError(f"{target.path}: {problem}", hint=_UNTOUCHED)
    new = _revised(contents, target.entries.add(contents.settings, site))
    earlier = receipts.find(target.path)
    made_folder = earlier.made_folder if earlier else not os.path.isdir(os.path.dirname(target.path))
    return Plan(
        target, old, new, Receipt(target.path, _without_tower(target, old, contents), new, made_folder)
    )


def uninstall(target: Target) -> Plan:
    old, contents = _read(target)
    new = _without_tower(target, old, contents)
    if old is not None and new is None and os.path.islink(target.path):
        new = b"{}\n"  # Tower made the file, but it has since been moved to where a link expects it.
    return Plan(target, old, new)


def _read(target: Target) -> tuple[bytes | None, Contents]:
    try:
        raw = settings_file.read(target.path)
        return raw, settings_file.parse(raw, target.path)
    except settings_file.Unreadable as error:
        raise TowerError(str(error), hint=_UNTOUCHED) from error


def _without_tower(target: Target, raw: bytes | None, contents: Contents) -> bytes | None:
    receipt = receipts.find(target.path)
    if receipt and receipt.after == raw:
        return receipt.before
    around = (receipt.before, receipt.after) if receipt else (None, None)
    before, after = (settings_file.parse(it, target.path).settings for it in around)
    settings = target.entries.remove(contents.settings, before, after)
    return raw if settings == contents.settings else _revised(contents, settings)


def _revised(contents: Contents, settings: Json) -> bytes:
    return contents.encode(json_text.revise(contents.text, settings))
