"""A project's run: its task, flags and standing. It is kept in the data folder, out of a clone's reach."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from tower.core import times
from tower.core.errors import Status, TowerError
from tower.core.json_fields import (
    Json,
    as_str,
    get_count,
    get_list,
    get_object,
    get_str,
    parse_object,
)
from tower.project import folder
from tower.store import files, paths

VERSION = 1
LARGEST_HANDOFF = 8 * 2**20

WORKING, WAITING = "working", "waiting"
DONE, BLOCKED, STUCK, FAILED, STOPPED = "done", "blocked", "stuck", "failed", "stopped"
DIED = "died"  # Never stored: it was working or waiting, and nothing holds its lock.


@dataclass
class Run:
    project: str
    task: str
    flags: Json = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    state: str = WORKING
    waiting_until: float | None = None
    sessions: int = 0
    author: str = ""  # The agent that wrote the last handoff.
    feedback: str = ""  # For the next session, from a check or a commit that failed.


class RunStore:
    """One project's folder in the data folder."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.record = os.path.join(path, "run.json")
        self.journal = os.path.join(path, "journal.jsonl")
        self.handoffs = os.path.join(path, "handoffs")
        self.lock = os.path.join(path, "lock")
        self.owner = os.path.join(path, "owner")  # The process id of the loop that last held the lock.
        self.stop_request = os.path.join(path, "stop")
        self.processes = os.path.join(path, "processes.json")

    @classmethod
    def of(cls, project: str) -> RunStore:
        name = re.sub(r"[^A-Za-z0-9._-]", "-", os.path.basename(project))[:40]
        digest = hashlib.sha256(os.fsencode(project)).hexdigest()[:12]
        return cls(os.path.join(_projects(), f"{name}-{digest}"))

    def load(self) -> Run | None:
        """Raises `TowerError` if the record cannot be used."""
        raw = files.read_bytes(self.record)
        if raw is None:
            return None
        stored = parse_object(raw)
        if get_count(stored, "version") > VERSION:
            raise TowerError(
                f"{self.record} was written by a newer Tower", hint="upgrade Tower", status=Status.USAGE
            )
        if not get_str(stored, "task") or not get_str(stored, "project"):
            raise TowerError(f"{self.record} is damaged", hint='tower loop --new "TASK"', status=Status.USAGE)
        return Run(
            project=stored["project"],
            task=stored["task"],
            flags=get_object(stored, "flags"),
            notes=[as_str(note) for note in get_list(stored, "notes")],
            state=get_str(stored, "state"),
            waiting_until=times.moment(stored.get("waiting_until")),
            sessions=get_count(stored, "sessions"),
            author=get_str(stored, "author"),
            feedback=get_str(stored, "feedback"),
        )

    def save(self, run: Run) -> None:
        until = run.waiting_until and times.iso(run.waiting_until)
        record = {"version": VERSION, **asdict(run), "waiting_until": until}
        text = json.dumps(record, indent=2, ensure_ascii=False) + "\n"
        files.replace(self.record, text.encode("utf-8", "backslashreplace"), aside=self.record + ".tmp")

    def archive(self) -> None:
        """Move the run aside, to make room for a new one. The record goes first: it is what makes a run."""
        present = [path for path in (self.record, self.journal, self.handoffs) if os.path.exists(path)]
        if present:
            earlier = paths.private(os.path.join(self.path, "earlier"))
            target = paths.private(os.path.join(earlier, f"{next_number(earlier):04}"))
            for path in present:
                os.rename(path, os.path.join(target, os.path.basename(path)))

    def is_running(self) -> bool:
        with suppress(FileNotFoundError), open(self.lock, "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def state(self, run: Run) -> str:
        return DIED if run.state in (WORKING, WAITING) and not self.is_running() else run.state

    def last_activity(self) -> float:
        return max(os.path.getmtime(path) for path in (self.record, self.journal) if os.path.exists(path))

    def last_kept(self) -> bytes | None:
        """The latest version of the handoff that the loop has seen."""
        return files.read_bytes(self.version(next_number(self.handoffs) - 1))

    def version(self, number: int) -> str:
        return os.path.join(self.handoffs, f"{number:04}.md")

    def handoff(self, project: str) -> str:
        """The project's handoff, or the last one kept if that is gone or blank."""
        current = files.decode(folder.read(project, folder.HANDOFF, LARGEST_HANDOFF) or b"")
        return current if current.strip() else files.decode(self.last_kept() or b"")


def stores() -> list[RunStore]:
    """Of every project in which a loop has run."""
    names = sorted(os.listdir(_projects())) if os.path.isdir(_projects()) else []
    found = (RunStore(os.path.join(_projects(), name)) for name in names)
    return [place for place in found if os.path.exists(place.record)]


def next_number(numbered: str) -> int:
    """One past the highest number among a folder's entries."""
    names = (name.removesuffix(".md") for name in (os.listdir(numbered) if os.path.isdir(numbered) else ()))
    return 1 + max((int(name) for name in names if name.isdecimal()), default=0)


def _projects() -> str:
    return os.path.join(paths.data_dir(), "projects")
