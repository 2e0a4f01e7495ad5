"""The handoff and the signal, from the loop's side. Every version is copied to the data folder."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from tower.core import text
from tower.core.errors import Status, TowerError
from tower.project import folder, runs
from tower.store import files, paths

_ADDITION = "## Added by Tower"
_ADDITIONS_KEPT = 5
_RESCUED = "## The text above may have been cut short. The handoff before it"
_ADDED = re.compile(rf"(?m)^{_ADDITION}.*\n(?:>.*\n)*\n?")


class HandoffStore:
    def __init__(self, project: str, place: runs.RunStore) -> None:
        self._project, self._place = project, place
        self._path = os.path.join(project, folder.HANDOFF)
        self._kept = place.last_kept()
        self._seen: tuple[int, int, int] | None = None
        self._signal_seen: tuple[int, int, int] | None = None
        self._written = False

    def lay_out(self) -> str:
        """Before a session: the handoff in its place, and no signal. Gives the handoff."""
        folder.prepare(self._project)
        self.settle()
        self._remove(folder.SIGNAL)
        self._written = False
        return self.text()

    def text(self) -> str:
        return files.decode(self._kept or b"")

    def signal(self) -> str:
        return files.decode(folder.read(self._project, folder.SIGNAL, 4096) or b"")

    def signal_is_new(self) -> bool:
        """Whether it has been written since this was last asked."""
        before, self._signal_seen = self._signal_seen, self._stamp(folder.SIGNAL)
        return self._signal_seen not in (None, before)

    def keep(self, *, suspect: bool = False) -> None:
        """Copy the handoff if it has changed. A blank one is a write that was cut short.

        So may a `suspect` one be, whose writer died. It is kept with the one before it quoted beneath.
        """
        if (stamp := self._stamp(folder.HANDOFF)) == self._seen:
            return
        raw = folder.read(self._project, folder.HANDOFF, runs.LARGEST_HANDOFF + 1) or b""
        if len(raw) > runs.LARGEST_HANDOFF:
            raise TowerError(
                f"{self._path} is over {runs.LARGEST_HANDOFF // 2**20} MB",
                hint="shorten it, or move it away",
                status=Status.USAGE,
            )
        if written := files.decode(raw).strip():
            doubtful = suspect and self._kept and raw != self._kept
            self._store(_with_section(written, _RESCUED, self.text()) if doubtful else raw)
            self._written = True
        self._seen = stamp

    def settle(self, *, suspect: bool = False) -> bool:
        """Keep the handoff, or put the last one back. True if one was written since `lay_out`."""
        self.keep(suspect=suspect)
        if self._kept and folder.read(self._project, folder.HANDOFF, runs.LARGEST_HANDOFF) != self._kept:
            self._put(self._kept)
        return self._written

    def add(self, title: str, facts: list[str]) -> None:
        """Only the latest few additions stay, so that a run of crashes cannot swell the handoff."""
        old = self.text()
        surplus = len(_ADDED.findall(old)) - _ADDITIONS_KEPT + 1
        old = _ADDED.sub("", old, count=surplus) if surplus > 0 else old
        raw = _with_section(old, f"{_ADDITION}: {title}", "\n".join(filter(None, facts)))
        self._store(raw)
        self._put(raw)

    def clear(self) -> None:
        """For a new task: archive the old run with its handoff, and start with none."""
        folder.prepare(self._project)
        self.keep()
        self._place.archive()
        self._remove(folder.HANDOFF)
        self._kept = None

    def _store(self, raw: bytes) -> None:
        if raw != self._kept:
            number = runs.next_number(paths.private(self._place.handoffs))
            files.replace(self._place.version(number), raw)
            self._kept = raw

    def _put(self, raw: bytes) -> None:
        if os.path.islink(self._path):
            os.unlink(self._path)
        folder.prepare(self._project)  # `git clean` may have taken all of it.
        files.replace(self._path, raw, mode=0o644)
        self._seen = self._stamp(folder.HANDOFF)

    def _stamp(self, name: str) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            found = os.lstat(os.path.join(self._project, name))
            return found.st_ino, found.st_size, found.st_mtime_ns
        return None

    def _remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(self._project, name))


def _with_section(old: str, heading: str, body: str) -> bytes:
    """Quoted, so that nothing in `body` passes for an item or a heading."""
    quoted = "".join(f"> {line}\n" for line in text.printable(body).splitlines())
    return f"{old.rstrip()}\n\n{heading}\n{quoted}".lstrip().encode("utf-8", "replace")
