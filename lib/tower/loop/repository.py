"""The project's files: what has changed in them. Nothing here writes."""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from tower.project import folder

_NOT_WORK = {folder.NAME, ".git", "node_modules", ".venv", "__pycache__", ".pytest_cache"}
_HASHED_UP_TO = 2**20


class Snapshot(NamedTuple):
    head: str
    files: dict[str, object]  # In git, only those that differ from `head`.


class Change(NamedTuple):
    files: list[str]
    commits: list[str]


class Tree:
    def __init__(self, project: str) -> None:
        self._project = project
        self._digests: dict[str, tuple[object, object]] = {}
        self._own_output = set(_own_output())

    def in_git(self) -> bool:
        return os.path.exists(os.path.join(self._project, ".git")) and self._git("rev-parse") is not None

    def snapshot(self) -> Snapshot:
        if not self.in_git():
            return Snapshot(
                "", {name: self._digest(name) for name in self._walk("") if not self._is_own_output(name)}
            )
        return Snapshot(self.head(), {name: self._digest(name) for name in self.dirty()})

    def since(self, before: Snapshot) -> Change:
        after = self.snapshot()
        names = {name for name, _ in before.files.items() ^ after.files.items()}
        commits = self.commits_since(before.head) if after.head != before.head else []
        if commits:
            listing = (
                ["diff", "--name-only", "-z", before.head]
                if before.head
                else ["ls-tree", "-rz", "--name-only"]
            )
            names |= set(filter(None, (self._git(*listing, after.head) or "").split("\0")))
        return Change(sorted(names), commits)

    def head(self) -> str:
        return (self._git("rev-parse", "--quiet", "--verify", "HEAD") or "").strip()

    def commits_since(self, head: str) -> list[str]:
        span = f"{head}..HEAD" if head else "HEAD"
        return (
            self._git("log", "--reverse", "--max-count=200", "--format=%h %s", span, "--") or ""
        ).splitlines()

    def dirty(self) -> dict[str, str]:
        """Each file that git reports, with its two letters."""
        listed = self._git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all") or ""
        found = {entry[3:]: entry[:2] for entry in listed.split("\0") if entry}
        return {
            name: it
            for name, it in found.items()
            if not self._is_towers(name) and not self._is_own_output(name)
        }

    @staticmethod
    def _is_towers(name: str) -> bool:
        return name.startswith(f"{folder.NAME}/") and name not in (folder.RULES, f"{folder.NAME}/config.json")

    def _is_own_output(self, name: str) -> bool:
        with suppress(OSError):
            found = os.lstat(os.path.join(self._project, name))
            return (found.st_dev, found.st_ino) in self._own_output
        return False

    def _walk(self, top: str) -> Iterator[str]:
        for inner, folders, names in os.walk(os.path.join(self._project, top)):
            folders[:] = [name for name in folders if name not in _NOT_WORK]
            yield from (os.path.relpath(os.path.join(inner, name), self._project) for name in names)

    def _digest(self, name: str) -> object:
        """Writing a small file again with the same content changes nothing."""
        path = os.path.join(self._project, name)
        with suppress(OSError):
            found = os.lstat(path)
            if stat.S_ISDIR(found.st_mode):  # A submodule, or a repository inside this one.
                return frozenset((inner, self._digest(inner)) for inner in self._walk(name))
            stamp = (found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            if not stat.S_ISREG(found.st_mode) or found.st_size > _HASHED_UP_TO:
                return stamp
            if self._digests.get(name, (None,))[0] != stamp:
                with open(path, "rb") as file:
                    self._digests[name] = stamp, (*stamp[:2], zlib.crc32(file.read()))
            return self._digests[name][1]
        return None

    def _git(self, *arguments: str) -> str | None:
        if not shutil.which("git"):
            return None
        argv = ["git", "--no-optional-locks", "-C", self._project, *arguments]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True)
        return os.fsdecode(done.stdout) if done.returncode == 0 else None


def _own_output() -> Iterator[tuple[int, int]]:
    """The files that the loop's lines go to, as with nohup or tee. They grow with no work being done."""
    targets: list[int | str] = [1, 2]
    with suppress(OSError):
        for process in psutil.process_iter() if stat.S_ISFIFO(os.fstat(1).st_mode) else ():
            with suppress(OSError, psutil.Error):
                if os.getpgid(process.pid) == os.getpgrp():
                    targets += (it.path for it in process.open_files() if getattr(it, "mode", "w") != "r")
    for target in targets:
        with suppress(OSError):
            found = os.stat(target)
            yield found.st_dev, found.st_ino
