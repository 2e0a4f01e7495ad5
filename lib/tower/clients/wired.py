"""Finding Tower's commands in a client's settings, whichever copy they run and whoever wrote them."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from tower.clients import wiring
from tower.clients.wiring import Hook
from tower.core import json_fields
from tower.core.json_fields import Json

_SCRIPTS = "|".join({re.escape(hook.script) for hook in wiring.CLAUDE_HOOKS} | {re.escape(wiring.STATUSLINE)})
_WORD = r"""(?:[^\s'"\\;&|<>()`]|'[^']*'|"[^"`]*"|\\.)+"""
_COMMAND = re.compile(
    rf"(?:\w+={_WORD} +)*(?:(?P<python>{_WORD}) +(?P<flags>(?:-[A-Z]+ +)*))?(?P<path>{_WORD})"
    rf"(?P<arguments>(?: +(?:--)?\w+)*?)(?: +\d?>>?[& ]?{_WORD})*(?P<guard> *\|\| *true)?"
)
_WRAPPER = re.compile(rf"\{{ (?P<ours>.+?) 2>/dev/null \|\| cat; \}} \| eval (?P<theirs>{_WORD})", re.DOTALL)


class Command(NamedTuple):
    """A command that runs one of Tower's executables."""

    python: str | None  # None if the script is run directly.
    folder: str
    script: str
    arguments: str
    guarded: bool  # It cannot block the client, whatever becomes of the script.
    theirs: str | None = None  # The statusline that it hands its input on to.

    def files(self) -> list[str]:
        """What the shell makes of the script's path: one file, if all is well."""
        pattern = glob.escape(f"{self.folder}/{self.script}")
        return glob.glob(pattern.replace(glob.escape(wiring.ANY_PYTHON), wiring.ANY_PYTHON))


class Entry(NamedTuple):
    """One of Tower's hooks as it stands in a file."""

    hook: Hook
    command: Command
    fields: Json
    group: Json

    @property
    def restriction(self) -> str | None:
        """A field that keeps it from running every time, or from being waited for."""
        if self.group.get("matcher", "") not in ("", "*", ".*", self.hook.matcher or ""):
            return "matcher"
        return next((field for field in ("if", "async", "once") if self.fields.get(field)), None)


def command(entry: object) -> Command | None:
    """Tower's command in a hook's or the statusline's entry, if that is what it holds."""
    line = json_fields.text(json_fields.obj(entry).get("command")).strip()
    if not re.search(_SCRIPTS, line):
        return None
    wrapper = _WRAPPER.fullmatch(line)
    found = _COMMAND.fullmatch(wrapper["ours"] if wrapper else line)
    path = found and re.fullmatch(f"(.+)/({_SCRIPTS})", _expanded(found["path"]), re.DOTALL)
    if not found or not path:
        return None
    python = found["python"] and _expanded(found["python"])
    evaluated = _unquoted(wrapper["theirs"]) if wrapper else None
    theirs = evaluated and wiring.without_cycle_guard(evaluated)
    ours = Command(
        python, path[1], path[2], found["arguments"].strip(), bool(wrapper or found["guard"]), theirs
    )
    # Other people's hooks have the same file names. So look at the folder or, if it is gone, at the wording.
    if files := ours.files():
        return ours if _is_towers(files[0]) else None
    return ours if ours.guarded and found["flags"] == "-I -S " else None


def without_theirs(line: str) -> str:
    """Tower's statusline command with whatever it wraps replaced by a command that does nothing."""
    wrapper = _WRAPPER.fullmatch(line.strip())
    return wrapper.string[: wrapper.start("theirs")] + "'cat >/dev/null'" if wrapper else line


def _unquoted(word: str) -> str | None:
    try:
        return "".join(shlex.split(word))
    except ValueError:  # Not a word after all, so no command of ours.
        return None


def _expanded(word: str) -> str:
    literal = _unquoted(word) or ""
    literal = literal if word.startswith("'") else os.path.expandvars(literal)
    return os.path.expanduser(literal) if word.startswith("~") else literal  # Not inside quotes.


def _is_towers(script: str) -> bool:
    folder = os.path.dirname(os.path.dirname(os.path.realpath(script)))
    return any(os.path.isfile(f"{folder}/{package}/clients/wiring.py") for package in ("lib/tower", ".."))


def entries(settings: Json) -> Iterator[Entry]:
    for event, groups in json_fields.obj(settings.get("hooks")).items():
        for group in map(json_fields.obj, json_fields.items(groups)):
            for fields in json_fields.items(group.get("hooks")):
                if ours := command(fields):
                    yield Entry(Hook(event, ours.script, ours.arguments), ours, fields, group)
