"""What has changed in the project's files. Nothing here writes.

A snapshot is taken before each session, and compared with another after it. In a git repository it covers
only the files that differ from HEAD, so it is quick and leaves out what git ignores. Elsewhere it covers
every file.
"""

from __future__ import annotations

import os
import shutil
import stat
import zlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from tower.loop.git import Git, GitFailed
from tower.project import folder

_FOLDERS_WITHOUT_WORK = {folder.NAME, ".git", "node_modules", ".venv", "__pycache__", ".pytest_cache"}
_LARGEST_HASHED_FILE = 2**20
_MOST_COMMITS = 200
_STDOUT = 1
_STDERR = 2


class FileStatus(NamedTuple):
    """The two letters that `git status --short` gives a file."""

    in_index: str
    in_work_tree: str

    def __str__(self) -> str:
        return self.in_index + self.in_work_tree


class Snapshot(NamedTuple):
    head: str  # Empty outside git, and before the first commit.
    fingerprints: dict[str, Hashable]


class Changes(NamedTuple):
    files: list[str]
    commits: list[str]  # Each is a short hash and a subject.

    @property
    def is_empty(self) -> bool:
        return not self.files and not self.commits


class _FileId(NamedTuple):
    device: int
    inode: int


class _Checksum(NamedTuple):
    metadata: Hashable  # Of the file when it was read.
    crc: int


class Repository:
    def __init__(self, project: str, git: Git | None = None) -> None:
        self._project = project
        self._git = git or Git(project)
        self._checksums: dict[str, _Checksum] = {}
        self._own_output = _files_of_own_output()

    def is_in_git(self) -> bool:
        if not os.path.exists(os.path.join(self._project, ".git")) or not shutil.which("git"):
            return False
        try:
            self._git.run("rev-parse")
        except GitFailed as failure:
            if failure.exit_status is None:
                raise
            return False
        return True

    def snapshot(self) -> Snapshot:
        if self.is_in_git():
            head = self.head()
            names = list(self.status())
        else:
            head = ""
            names = [name for name in self._walk("") if not self._is_own_output(name)]
        return Snapshot(head, {name: self._fingerprint(name) for name in names})

    def changes_since(self, before: Snapshot) -> Changes:
        after = self.snapshot()
        differing = before.fingerprints.items() ^ after.fingerprints.items()
        names = {name for name, _ in differing}
        commits = self.commits_since(before.head) if after.head != before.head else []
        if commits:
            names.update(self._files_changed_between(before.head, after.head))
        return Changes(sorted(names), commits)

    def head(self) -> str:
        return self._git.ask("rev-parse", "--quiet", "--verify", "HEAD") or ""

    def commits_since(self, head: str) -> list[str]:
        """Return the commits after `head`, oldest first. With no `head`, return them all."""
        if not self.head():
            return []
        revisions = f"{head}..HEAD" if head else "HEAD"
        log = self._git.text(
            "log", "--reverse", f"--max-count={_MOST_COMMITS}", "--format=%h %s", revisions, "--"
        )
        return log.splitlines()

    def status(self) -> dict[str, FileStatus]:
        """Return the files that are not as HEAD has them, without Tower's own."""
        listing = self._git.names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        files = {}
        for entry in listing:
            name = entry[len("XY ") :]
            if not _is_towers_own(name) and not self._is_own_output(name):
                files[name] = FileStatus(entry[0], entry[1])
        return files

    def _files_changed_between(self, old_head: str, new_head: str) -> list[str]:
        if old_head:
            return self._git.names("diff", "--name-only", "-z", old_head, new_head)
        return self._git.names("ls-tree", "-rz", "--name-only", new_head)

    def _is_own_output(self, name: str) -> bool:
        try:
            found = os.lstat(os.path.join(self._project, name))
        except OSError:
            return False
        return _FileId(found.st_dev, found.st_ino) in self._own_output

    def _walk(self, top: str) -> Iterator[str]:
        """Yield each file under `top`, by its path from the project's root."""
        for parent, folders, names in os.walk(os.path.join(self._project, top)):
            folders[:] = [name for name in folders if name not in _FOLDERS_WITHOUT_WORK]
            for name in names:
                yield os.path.relpath(os.path.join(parent, name), self._project)

    def _fingerprint(self, name: str) -> Hashable:
        """Return a value that changes when the file does, or None if it is gone.

        A small file goes by its content, so that writing it again unchanged is no progress.
        """
        path = os.path.join(self._project, name)
        try:
            found = os.lstat(path)
            if stat.S_ISDIR(found.st_mode):  # A submodule, or a repository inside this one.
                return frozenset((inner, self._fingerprint(inner)) for inner in self._walk(name))
            metadata = (found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            if not stat.S_ISREG(found.st_mode) or found.st_size > _LARGEST_HASHED_FILE:
                return metadata
            return (found.st_mode, found.st_size, self._checksum(path, metadata))
        except OSError:
            return None

    def _checksum(self, path: str, metadata: Hashable) -> int:
        """Return the checksum of a file, and read it only if its metadata has changed."""
        known = self._checksums.get(path)
        if known is None or known.metadata != metadata:
            with open(path, "rb") as file:
                known = _Checksum(metadata, zlib.crc32(file.read()))
            self._checksums[path] = known
        return known.crc


def _is_towers_own(name: str) -> bool:
    return name.startswith(f"{folder.NAME}/") and name not in (folder.RULES, folder.CONFIG)


def _files_of_own_output() -> set[_FileId]:
    """Return the files that the loop's lines go to, as with nohup or tee. They grow with no work done."""
    targets: list[int | str] = [_STDOUT, _STDERR]
    with suppress(OSError):
        if stat.S_ISFIFO(os.fstat(_STDOUT).st_mode):
            targets += _files_written_by_this_pipeline()
    files = set()
    for target in targets:
        with suppress(OSError):
            found = os.stat(target)
            files.add(_FileId(found.st_dev, found.st_ino))
    return files


def _files_written_by_this_pipeline() -> Iterator[str]:
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) != os.getpgrp():
                continue
            for file in process.open_files():
                if getattr(file, "mode", "w") != "r":  # Only Linux gives the mode.
                    yield file.path
