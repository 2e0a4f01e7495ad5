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

from tower.core.json_fields import get_count, get_objects, get_str, parse_object
from tower.core.loop_terms import SESSION_VARIABLE
from tower.store import files

VERSION = 1
_SECONDS_TO_END = 1
_UNREADABLE = (psutil.Error, SystemError, OSError)  # On macOS, psutil lets the last two through.
_SET_CHILD_SUBREAPER = 36  # From linux/prctl.h.
# Each round looks again, for what was started during the one before.
_SIGNAL_ROUNDS = (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL, signal.SIGKILL)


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
    """The processes of one session. They are listed at `path`, for the next loop if this one is killed."""

    def __init__(self, path: str, mark: str) -> None:
        self._path = path
        self._mark = mark
        self._known: set[psutil.Process] = set()
        self._own_children: set[psutil.Process] | None = None

    @classmethod
    def left_behind(cls, path: str) -> ProcessTree:
        """Return the tree that a killed loop listed, without any id that has passed to another process."""
        record = parse_object(files.read_bytes(path) or b"")
        tree = cls(path, get_str(record, "mark"))
        for entry in get_objects(record, "processes"):
            with suppress(psutil.Error):
                process = psutil.Process(get_count(entry, "pid"))
                if process.create_time() == entry.get("started"):
                    tree._known.add(process)
        return tree

    def adopt(self, pid: int) -> None:
        """Add a process that the loop has just started."""
        self._known.add(psutil.Process(pid))
        self.save()

    def expect_orphans(self) -> None:
        """Take each child that the loop gains from now on for an orphan of the session's."""
        self._own_children = set(psutil.Process().children())

    def scan(self) -> None:
        """Add the processes that have started since the last scan."""
        before = self._known
        self._known = _with_descendants(before | self._strays())
        if self._known - before:
            self.save()

    def save(self) -> None:
        processes = [{"pid": process.pid, "started": process.create_time()} for process in self._known]
        record = {"version": VERSION, "mark": self._mark, "processes": processes}
        files.replace(self._path, json.dumps(record).encode(), durable=False, temporary=self._path + ".tmp")

    def end(self) -> int:
        """Ask every process to end, kill those that do not, and return how many there were."""
        ended: set[psutil.Process] = set()
        for number in _SIGNAL_ROUNDS:
            self._known = _with_descendants(self._known | self._strays() | self._marked())
            if not self._known:
                break
            ended |= self._known
            _signal_and_wait(self._known, number)
        self._reap_orphans()
        with suppress(FileNotFoundError):
            os.unlink(self._path)
        return len(ended)

    def _strays(self) -> set[psutil.Process]:
        """Return the processes whose parents have ended since the last scan."""
        strays = self._reap_orphans()
        ended_ids = {process.pid for process in self._known if not _is_alive(process)}
        if not ended_ids:
            return strays
        for process in psutil.process_iter():
            with suppress(*_UNREADABLE):
                if os.getsid(process.pid) in ended_ids:
                    strays.add(process)
        return strays

    def _reap_orphans(self) -> set[psutil.Process]:
        """Collect the inherited children that have ended, as init would, and return them all."""
        if self._own_children is None:
            return set()
        orphans = set(psutil.Process().children()) - self._own_children
        for orphan in orphans:
            with suppress(ChildProcessError):
                os.waitpid(orphan.pid, os.WNOHANG)
        return orphans

    def _marked(self) -> set[psutil.Process]:
        """Return the user's processes that have the session's mark in their environment."""
        marked: set[psutil.Process] = set()
        if not self._mark:
            return marked
        for process in psutil.process_iter():
            with suppress(*_UNREADABLE):
                is_users = process.uids().real == os.getuid()
                if is_users and process.environ().get(SESSION_VARIABLE) == self._mark:
                    marked.add(process)
        return marked


def _with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    """Return those that are alive, with their descendants. The loop and its parents are never among them."""
    found: set[psutil.Process] = set()
    for process in sorted(filter(_is_alive, processes), key=lambda process: process.pid):
        if process not in found:
            with suppress(*_UNREADABLE):
                found |= {process, *process.children(recursive=True)}
    loop = psutil.Process()
    return set(filter(_is_alive, found)) - {loop, *loop.parents()}


def _signal_and_wait(processes: set[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):  # psutil checks that the id has not passed to another process.
            process.send_signal(number)
    deadline = time.monotonic() + _SECONDS_TO_END
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
