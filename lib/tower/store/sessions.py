"""Where each `SessionState` is kept: one small file for each session and subagent, in the state folder.

A hook reads and locks only its own session's file, so its cost does not grow with the number of sessions.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tower.core import text, times
from tower.core.json_fields import Json, get_object, parse_object
from tower.core.session_state import SessionState
from tower.store import files, locks, paths, state, state_format

VERSION = 1
FOLDER = "tower-sessions"

_MAX_FILE_SIZE = 2**16
_MAX_FILES = 5000
_MAX_AGE = 7 * times.DAY  # Were it forgotten sooner, an idle session's weekly figure could pass for news.
_REFRESH_EVERY = times.HOUR  # An unchanged file is rewritten so often, to show that it is still in use.
_SWEEP_EVERY = times.HOUR
_LOCK_NAME_LENGTH = 2  # In hex digits. Sessions share 256 locks, so no lock file ever has to be removed.
_MAX_READABLE_LENGTH = 80  # So much of a session's id goes into its file's name.


def load(session_id: str, subagent_id: str = "") -> SessionState:
    """Return a session's state, without taking its lock."""
    return state_format.session_from_json(_read(_make_key(session_id, subagent_id)))


@contextmanager
def editing(session_id: str, subagent_id: str, now: float) -> Iterator[SessionState]:
    """Yield a session's state under its lock, and store it afterwards if it changed.

    Raises `locks.Busy` or `paths.UnusableFolder`.
    """
    key = _make_key(session_id, subagent_id)
    folder = _prepare_folder()
    lock_name = text.checksum(key)[:_LOCK_NAME_LENGTH]
    with locks.holding(os.path.join(folder, f"{lock_name}.lock")):
        document = _read(key)
        session = state_format.session_from_json(document)
        fields_before = state_format.session_to_json(session)

        yield session

        fields = state_format.session_to_json(session)
        written_at = times.parse(document.get("seen_at")) or 0
        needs_refresh = bool(fields) and now - written_at > _REFRESH_EVERY
        if fields != fields_before or needs_refresh:
            _write(key, fields, now)
    _sweep(folder, now)


def claim_loop_mark(mark: str, session_id: str) -> bool:
    """Return whether this session is the first to show the loop's mark. Clients that it starts inherit it.

    The claim is a symbolic link, because creating one is atomic and fails if it exists.
    """
    link = os.path.join(_prepare_folder(), f"loop-{text.checksum(mark)}")
    with suppress(FileExistsError):
        os.symlink(_file_name(session_id), link)
    return os.readlink(link) == _file_name(session_id)


def _make_key(session_id: str, subagent_id: str) -> str:
    return f"{session_id}/{subagent_id}" if subagent_id else session_id


def _file_name(key: str) -> str:
    """Return a name that is safe whatever the key holds: its plain characters, and then its checksum."""
    readable = "".join(character for character in key[:_MAX_READABLE_LENGTH] if _is_plain(character))
    return f"{readable}.{text.checksum(key)}.json"


def _is_plain(character: str) -> bool:
    return character == "-" or (character.isascii() and character.isalnum())


def _path(key: str) -> str:
    return os.path.join(paths.state_dir(), FOLDER, _file_name(key))


def _prepare_folder() -> str:
    return paths.make_private_dir(os.path.join(paths.usable_state_dir(), FOLDER))


def _read(key: str) -> Json:
    if paths.state_dir_problem():
        return {}
    path = _path(key)
    if os.path.isfile(path) and os.access(path, os.R_OK):
        return parse_object(files.read_bytes(path, _MAX_FILE_SIZE) or b"")
    # A session that began under an earlier version of Tower is still in the shared state file.
    return get_object(state.load().sessions, key)


def _write(key: str, fields: Json, now: float) -> None:
    path = _path(key)
    document = {"version": VERSION, "session": key, "seen_at": times.iso(int(now)), **fields}
    files.replace(path, json.dumps(document).encode() + b"\n", durable=False, temporary=f"{path}.tmp")


def _sweep(folder: str, now: float) -> None:
    """Once an hour, remove the files that are too old, and the oldest of those that are too many."""
    stamp = os.path.join(folder, "swept")
    if os.path.exists(stamp) and abs(now - os.path.getmtime(stamp)) < _SWEEP_EVERY:
        return
    files.replace(stamp, b"", durable=False)

    with suppress(FileNotFoundError):  # Another hook is sweeping too.
        ages = {}
        for entry in os.scandir(folder):
            if not entry.name.endswith(".lock"):
                ages[entry.path] = now - entry.stat(follow_symlinks=False).st_mtime
        newest_first = sorted(ages, key=lambda path: ages[path])
        for position, path in enumerate(newest_first):
            if ages[path] > _MAX_AGE or position >= _MAX_FILES:
                os.unlink(path)
