"""The handoff and the signal, from the loop's side.

The model writes both in `.tower/`, where it can also delete them, or be cut off halfway through a write. So
the loop keeps every version of the handoff in the data folder, and puts the last one back if the file is
gone.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import NamedTuple

from tower.core import text
from tower.core.errors import Status, TowerError
from tower.project import folder
from tower.project.runs import LARGEST_HANDOFF, RunStore
from tower.store import files

_LONGEST_SIGNAL = 4096
_ADDED_HEADING = "## Added by Tower"
_ADDED_SECTION = re.compile(rf"(?m)^{_ADDED_HEADING}.*\n(?:>.*\n)*\n?")
_MOST_ADDED_SECTIONS = 5
_RESCUE_HEADING = "## The text above may have been cut short. The handoff before it"


class _FileVersion(NamedTuple):
    """Enough of a file's metadata to tell that it was written."""

    inode: int
    size: int
    modified_ns: int


class HandoffStore:
    def __init__(self, project: str, store: RunStore) -> None:
        self._project = project
        self._store = store
        self._path = os.path.join(project, folder.HANDOFF)
        self._kept = store.last_kept_handoff()
        self._handoff_version: _FileVersion | None = None
        self._signal_version: _FileVersion | None = None
        self._was_written = False

    def text(self) -> str:
        """Return the last handoff that was kept."""
        return files.decode(self._kept or b"")

    def signal_text(self) -> str:
        return files.decode(folder.read(self._project, folder.SIGNAL, _LONGEST_SIGNAL) or b"")

    def has_new_signal(self) -> bool:
        """Return whether the signal has been written since this was last asked."""
        previous = self._signal_version
        self._signal_version = self._version_of(folder.SIGNAL)
        return self._signal_version is not None and self._signal_version != previous

    def prepare_for_session(self) -> str:
        """Put the handoff in its place, remove the old signal, and return the handoff."""
        folder.prepare(self._project)
        self.settle()
        self._remove(folder.SIGNAL)
        self._was_written = False
        return self.text()

    def keep(self, *, may_be_torn: bool = False) -> None:
        """Copy the handoff to the data folder, if it has changed and is not blank.

        One that `may_be_torn`, because its writer died, is kept with the one before it quoted beneath.
        """
        version = self._version_of(folder.HANDOFF)
        if version == self._handoff_version:
            return
        raw = folder.read(self._project, folder.HANDOFF, LARGEST_HANDOFF + 1) or b""
        if len(raw) > LARGEST_HANDOFF:
            message = f"{self._path} is over {LARGEST_HANDOFF // 2**20} MB"
            raise TowerError(message, hint="shorten it, or move it away", status=Status.USAGE)
        written = files.decode(raw).strip()
        if written:
            if may_be_torn and self._kept and raw != self._kept:
                raw = _with_quoted_section(written, _RESCUE_HEADING, self.text())
            self._keep_version(raw)
            self._was_written = True
        self._handoff_version = version

    def settle(self, *, may_be_torn: bool = False) -> bool:
        """Keep the handoff, or put the last one back. Return whether this session wrote one."""
        self.keep(may_be_torn=may_be_torn)
        if self._kept and folder.read(self._project, folder.HANDOFF, LARGEST_HANDOFF) != self._kept:
            self._write_in_project(self._kept)
        return self._was_written

    def add_section(self, title: str, lines: list[str]) -> None:
        """Add a section of Tower's own.

        Only the latest few stay, so that crashes cannot swell the handoff.
        """
        handoff = self.text()
        surplus = len(_ADDED_SECTION.findall(handoff)) + 1 - _MOST_ADDED_SECTIONS
        if surplus > 0:
            handoff = _ADDED_SECTION.sub("", handoff, count=surplus)
        raw = _with_quoted_section(handoff, f"{_ADDED_HEADING}: {title}", "\n".join(lines))
        self._keep_version(raw)
        self._write_in_project(raw)

    def clear(self) -> None:
        """Archive the last run with its handoff, so that a new task starts with none."""
        folder.prepare(self._project)
        self.keep()
        self._store.archive()
        self._remove(folder.HANDOFF)
        self._kept = None

    def _keep_version(self, raw: bytes) -> None:
        if raw != self._kept:
            self._store.keep_handoff(raw)
            self._kept = raw

    def _write_in_project(self, raw: bytes) -> None:
        if os.path.islink(self._path):
            os.unlink(self._path)
        folder.prepare(self._project)  # `git clean` may have taken the whole folder.
        files.replace(self._path, raw, mode=0o644)
        self._handoff_version = self._version_of(folder.HANDOFF)

    def _version_of(self, name: str) -> _FileVersion | None:
        try:
            found = os.lstat(os.path.join(self._project, name))
        except (FileNotFoundError, NotADirectoryError):
            return None
        return _FileVersion(found.st_ino, found.st_size, found.st_mtime_ns)

    def _remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(self._project, name))


def _with_quoted_section(handoff: str, heading: str, body: str) -> bytes:
    """Return the handoff with a section added.

    It is quoted, so nothing in it passes for an item or heading.
    """
    quoted = "".join(f"> {line}\n" for line in text.printable(body).splitlines())
    return f"{handoff.rstrip()}\n\n{heading}\n{quoted}".lstrip().encode("utf-8", "replace")
