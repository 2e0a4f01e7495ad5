"""What the hooks remember of each session and subagent, one small file each in the state folder.

A hook reads and locks only its own session's file, so its cost does not grow with the number of sessions.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tower.core import text, times
from tower.core.json_fields import (
    Json,
    get_object,
    parse_object,
)
from tower.core.session_state import SessionState
from tower.store import files, locks, paths, state, state_format

VERSION = 1
FOLDER = "tower-sessions"
_LARGEST = 2**16
_LIFE = 7 * times.DAY  # For so long, an idle session's weekly figure could pass for news.
_MOST_FILES = 5000
_SWEEP_EVERY = times.HOUR


def load(session: str, subagent: str = "") -> SessionState:
    """Return what is remembered, without taking the lock."""
    return state_format.marks(_stored(_key(session, subagent)))


@contextmanager
def editing(session: str, subagent: str, now: float) -> Iterator[SessionState]:
    """The marks under their lock, kept if they changed. Raises `locks.Busy` or `paths.UnusableFolder`."""
    key = _key(session, subagent)
    folder = _usable_folder()
    # Sessions share 256 locks, so that no lock file ever has to be removed.
    with locks.holding(os.path.join(folder, f"{text.checksum(key)[:2]}.lock")):
        stored = _stored(key)
        marks = state_format.marks(stored)
        before = state_format.marks_json(marks)
        yield marks
        after = state_format.marks_json(marks)
        last_kept = times.moment(stored.get("seen_at")) or 0
        if after != before or (after and now - last_kept > times.HOUR):
            _keep(key, after, now)
    _sweep(folder, now)


def claim_loop_mark(mark: str, session: str) -> bool:
    """Return whether `session` is the first to show this mark. Clients that it starts inherit it."""
    link = os.path.join(_usable_folder(), f"loop-{text.checksum(mark)}")
    with suppress(FileExistsError):
        os.symlink(_file_name(session), link)
    return os.readlink(link) == _file_name(session)


def _key(session: str, subagent: str) -> str:
    return f"{session}/{subagent}" if subagent else session


def _file_name(key: str) -> str:
    plain = "".join(letter for letter in key[:80] if letter.isascii() and (letter.isalnum() or letter == "-"))
    return f"{plain}.{text.checksum(key)}.json"


def _path(key: str) -> str:
    return os.path.join(paths.state_dir(), FOLDER, _file_name(key))


def _usable_folder() -> str:
    return paths.private(os.path.join(paths.usable_state_dir(), FOLDER))


def _stored(key: str) -> Json:
    """A session that began under an earlier Tower is still in the state file."""
    if paths.state_dir_problem():
        return {}
    if os.path.isfile(_path(key)) and os.access(_path(key), os.R_OK):
        return parse_object(files.read_bytes(_path(key), _LARGEST) or b"")
    return get_object(state.load().sessions, key)


def _keep(key: str, fields: Json, now: float) -> None:
    document = {"version": VERSION, "session": key, "seen_at": times.iso(int(now)), **fields}
    files.replace(_path(key), json.dumps(document).encode() + b"\n", durable=False, aside=_path(key) + ".tmp")


def _sweep(folder: str, now: float) -> None:
    """Once an hour, remove the files that are too old or too many."""
    stamp = os.path.join(folder, "swept")
    if os.path.exists(stamp) and abs(now - os.path.getmtime(stamp)) < _SWEEP_EVERY:
        return
    files.replace(stamp, b"", durable=False)
    with suppress(FileNotFoundError):  # Another hook is sweeping.
        entries = [entry for entry in os.scandir(folder) if not entry.name.endswith(".lock")]
        by_age = sorted((now - entry.stat(follow_symlinks=False).st_mtime, entry.path) for entry in entries)
        for rank, (age, path) in enumerate(by_age):
            if age > _LIFE or rank >= _MOST_FILES:
                os.unlink(path)
