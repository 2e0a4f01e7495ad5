"""The index files: one for each scope, private, used by one search at a time, and never worth repairing."""

from __future__ import annotations

import fcntl
import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from sqlite3 import Connection
from typing import TypeVar

from tower.core.errors import TowerError
from tower.search import index as tables
from tower.search.scope import Scope, Tell
from tower.store import paths

_Answer = TypeVar("_Answer")
_SUFFIX = ".sqlite"


def folder() -> str:
    return os.path.join(paths.cache_dir(), "search")


def consult(scope: Scope, question: Callable[[Connection], _Answer], tell: Tell) -> _Answer:
    """Put `question` to the scope's index, once that is up to date."""

    def ask(path: str) -> _Answer:
        with _opened(path) as index:
            tables.catch_up(index, scope.sources, tell)
            return question(index)

    path = os.path.join(folder(), hashlib.sha256(os.fsencode(scope.key)).hexdigest()[:24] + _SUFFIX)
    with ExitStack() as stack:
        try:
            os.chmod(paths.private(folder()), 0o700)
            stack.enter_context(_locked(path, wait=True))
        except OSError as error:  # As in the client's sandbox, where the home folder is read-only.
            tell(f"{folder()} cannot be used ({error.strerror}), so the index is not kept")
            path = ""  # To SQLite, a temporary file.
        else:
            _sweep(but=path, tell=tell)
        try:
            return ask(path)
        except sqlite3.DatabaseError as error:
            if not isinstance(error, tables.OtherVersion):
                tell(f"rebuilding the index ({error})")
        if path:
            _remove(path)
        try:
            return ask(path)
        except sqlite3.DatabaseError as error:
            raise TowerError(
                f"the search index cannot be built: {error}",
                hint=f"it needs free space in {folder()}, and a Python whose SQLite has FTS5",
            ) from error


def _sweep(but: str, tell: Tell) -> None:
    """Deleted history must not live on in the index of a scope that nobody searches any more."""
    for name in os.listdir(folder()):
        path = os.path.join(folder(), name)
        if path == but or not name.endswith(_SUFFIX):
            continue
        try:
            with _locked(path, wait=False):
                if not _prune(path):
                    _remove(path)
                    os.unlink(_lock_of(path))
        except BlockingIOError:
            continue  # The search that is using it prunes it.
        except OSError as error:
            tell(f"{path} cannot be cleared of deleted history: {error.strerror}")


def _prune(path: str) -> bool:
    """Forget the deleted sources. Gives whether the index is still of use."""
    try:
        with _opened(path) as index:
            sources = tables.source_numbers(index)
            gone = [number for source, number in sources.items() if not os.path.exists(source)]
            if len(gone) == len(sources):
                return False
            tables.forget(index, gone)
            return True
    except sqlite3.DatabaseError:
        return False


@contextmanager
def _opened(path: str) -> Iterator[Connection]:
    if path and not os.path.exists(path):  # SQLite would make it readable by all.
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    with closing(sqlite3.connect(path)) as index:
        tables.prepare(index)
        yield index


@contextmanager
def _locked(path: str, *, wait: bool) -> Iterator[None]:
    """SQLite's own locks cannot cover deleting the file, and filelock's import is a sixth of our time."""
    while True:
        with open(os.open(_lock_of(path), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(lock.fileno()).st_nlink:  # Else a sweep deleted it while we waited.
                yield
                return


def _lock_of(path: str) -> str:
    return f"{path}.lock"


def _remove(path: str) -> None:
    for part in (f"{path}-journal", path):
        with suppress(FileNotFoundError):
            os.unlink(part)
