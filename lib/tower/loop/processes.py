"""Everything that a session started, so that all of it can be ended and nothing else.

Tools run in process groups of their own, and `nohup x &` is orphaned. So a process is the loop's if it was
seen as a descendant, by id and start time, or if it bears the session's mark in its environment.
"""

from __future__ import annotations

import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from tower.core import loose
from tower.core.loop_terms import SESSION_VARIABLE
from tower.store import files

VERSION = 1
_PATIENCE = 1


class Brood:
    """Its record is kept at `path`, for the next loop if this one is killed."""

    def __init__(self, path: str, mark: str) -> None:
        self._path, self._mark = path, mark
        self._known: set[psutil.Process] = set()

    @classmethod
    def left_behind(cls, path: str) -> Brood:
        record = loose.parse(files.read_bytes(path) or b"")
        brood = cls(path, loose.text(record.get("mark")))
        for entry in map(loose.obj, loose.items(record.get("processes"))):
            with suppress(psutil.Error):
                process = psutil.Process(loose.count(entry.get("pid")))
                if process.create_time() == entry.get("started"):
                    brood._known.add(process)
        return brood

    def adopt(self, pid: int) -> None:
        self._known.add(psutil.Process(pid))
        self.save()

    def look(self) -> None:
        before = self._known
        self._known = self._with_descendants(before)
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
            self._known = self._with_descendants(self._known | set(self._marked()))
            if not self._known:
                break
            ended |= self._known
            for process in self._known:
                with suppress(psutil.Error):  # psutil checks that the id has not passed to another process.
                    process.send_signal(number)
            deadline = time.monotonic() + _PATIENCE
            while any(map(_alive, self._known)) and time.monotonic() < deadline:
                time.sleep(0.02)
        with suppress(FileNotFoundError):
            os.unlink(self._path)
        return len(ended)

    def _marked(self) -> Iterator[psutil.Process]:
        for process in psutil.process_iter() if self._mark else ():
            with suppress(psutil.Error):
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
                with suppress(psutil.Error):
                    found |= {process, *process.children(recursive=True)}
        own = psutil.Process()
        return set(filter(_alive, found)) - {own, *own.parents()}


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
