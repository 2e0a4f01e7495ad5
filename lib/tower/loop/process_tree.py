"""Everything that a session started, so that all of it can be ended and nothing else.

Tools run in process groups of their own, and `nohup x &` is orphaned. A process is the loop's on any of four
signs, since each can be missing:

- it was seen as a descendant, by id and start time;
- it is in the POSIX session of such a descendant;
- it bears the session's mark in its environment, which macOS does not always show;
- on Linux, it became the loop's child when its parent ended.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from tower.core.json_fields import (
    get_count,
    get_objects,
    get_str,
    parse_object,
)
from tower.core.loop_terms import SESSION_VARIABLE
from tower.store import files

VERSION = 1
_PATIENCE = 1
_UNREADABLE = (psutil.Error, SystemError, OSError)  # On macOS, psutil lets the last two through.
_SET_CHILD_SUBREAPER = 36


@contextmanager
def inheriting_orphans() -> Iterator[None]:
    """During the block, Linux gives orphaned descendants to this process and not to init."""
    _set_subreaper(True)
    try:
        yield
    finally:
        _set_subreaper(False)


def _set_subreaper(on: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(on), 0, 0, 0)


class ProcessTree:
    """Its record is kept at `path`, for the next loop if this one is killed."""

    def __init__(self, path: str, mark: str) -> None:
        self._path, self._mark = path, mark
        self._known: set[psutil.Process] = set()
        self._own_children: set[psutil.Process] | None = None

    @classmethod
    def left_behind(cls, path: str) -> ProcessTree:
        record = parse_object(files.read_bytes(path) or b"")
        brood = cls(path, get_str(record, "mark"))
        for entry in get_objects(record, "processes"):
            with suppress(psutil.Error):
                process = psutil.Process(get_count(entry, "pid"))
                if process.create_time() == entry.get("started"):
                    brood._known.add(process)
        return brood

    def adopt(self, pid: int) -> None:
        self._known.add(psutil.Process(pid))
        self.save()

    def expect_orphans(self) -> None:
        """Take each child that the loop gains from now on for an orphan of the session's."""
        self._own_children = set(psutil.Process().children())

    def look(self) -> None:
        before = self._known
        self._known = self._with_descendants(before | self._strays())
        if self._known - before:
            self.save()

    def save(self) -> None:
        processes = [{"pid": it.pid, "started": it.create_time()} for it in self._known]
        record = {"version": VERSION, "mark": self._mark, "processes": processes}
        files.replace(self._path, json.dumps(record).encode(), durable=False, aside=self._path + ".tmp")

    def end(self) -> int:
        """Ask, then kill, looking each time for what was started meanwhile. Gives how many there were."""
        ended: set[psutil.Process] = set()
        for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL, signal.SIGKILL):
            self._known = self._with_descendants(self._known | self._strays() | set(self._marked()))
            if not self._known:
                break
            ended |= self._known
            for process in self._known:
                with suppress(psutil.Error):  # psutil checks that the id has not passed to another process.
                    process.send_signal(number)
            deadline = time.monotonic() + _PATIENCE
            while any(map(_alive, self._known)) and time.monotonic() < deadline:
                time.sleep(0.02)
        self._orphans()
        with suppress(FileNotFoundError):
            os.unlink(self._path)
        return len(ended)

    def _strays(self) -> set[psutil.Process]:
        """Return the processes whose parents have ended since the last look."""
        found = self._orphans()
        ended = {process.pid for process in self._known if not _alive(process)}
        for process in psutil.process_iter() if ended else ():
            with suppress(*_UNREADABLE):
                if os.getsid(process.pid) in ended:
                    found.add(process)
        return found

    def _orphans(self) -> set[psutil.Process]:
        """Return the inherited children, and collect those that have ended, as init would."""
        if self._own_children is None:
            return set()
        orphans = set(psutil.Process().children()) - self._own_children
        for orphan in orphans:
            with suppress(ChildProcessError):
                os.waitpid(orphan.pid, os.WNOHANG)
        return orphans

    def _marked(self) -> Iterator[psutil.Process]:
        for process in psutil.process_iter() if self._mark else ():
            with suppress(*_UNREADABLE):
                if (
                    process.uids().real == os.getuid()
                    and process.environ().get(SESSION_VARIABLE) == self._mark
                ):
                    yield process

    @staticmethod
    def _with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
        found: set[psutil.Process] = set()
        for process in sorted(filter(_alive, processes), key=lambda it: it.pid):
            if process not in found:
                with suppress(*_UNREADABLE):
                    found |= {process, *process.children(recursive=True)}
        own = psutil.Process()
        return set(filter(_alive, found)) - {own, *own.parents()}


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
