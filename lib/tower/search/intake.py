"""Bringing an index up to date, reading only what has been added to each file."""

from __future__ import annotations

import hashlib
import json
import os
from sqlite3 import Connection
from typing import BinaryIO, NamedTuple

from tower.clients.claude import history
from tower.clients.claude.history import HistoryEntry, HistoryFile, Line
from tower.core.json_fields import (
    parse_object,
)
from tower.search import past_searches, tables
from tower.search.batch import Batch, storable
from tower.search.past_searches import Echo
from tower.search.scope import Tell, unless_unreadable
from tower.store import files

OUTPUT = "output"  # The kind of entry that a file of saved output is.
COMMIT_EVERY = 8 * 2**20  # Characters. An interrupted search loses no more work than this.
_WORTH_A_WORD = 100 * 2**20
_SEAM = 4096


class _Bookmark(NamedTuple):
    """What a file was like when it was read, and all that is needed to read on."""

    size: int = 0
    modified: int = 0
    position: int = 0
    seam: bytes = b""
    last_entry: int = 0
    open_calls: str = "{}"


def catch_up(index: Connection, sources: list[HistoryFile], tell: Tell) -> None:
    """Make the index hold these sources, as they are now, and no others."""
    rows = index.execute(f"SELECT path, {', '.join(_Bookmark._fields)} FROM sources")
    bookmarks = {os.fsdecode(path): _Bookmark(*rest) for path, *rest in rows}
    valid, changed = {}, {}
    for source in sources:
        with unless_unreadable(source.path, tell):
            now, was = os.stat(source.path), bookmarks.get(source.path, _Bookmark())
            same = (now.st_size, now.st_mtime_ns) == (was.size, was.modified)
            if same or (was.position and now.st_size > was.size and _only_grew(source.path, was)):
                valid[source.path] = was
            if not same:
                changed[source] = now
    tables.forget(index, [number for path, number in tables.sources(index).items() if path not in valid])

    unread = sum(now.st_size - valid.get(it.path, _Bookmark()).position for it, now in changed.items())
    if unread > _WORTH_A_WORD:
        tell(f"indexing {unread // 2**20:,} MB; later searches read only what is new")
    batch = Batch(index)
    for source in sorted(changed, key=lambda source: changed[source].st_mtime_ns):
        with unless_unreadable(source.path, tell), files.open_regular(source.path) as file:
            _Reading(index, batch, source, file, valid.get(source.path, _Bookmark())).finish()
    batch.commit()


def _only_grew(path: str, was: _Bookmark) -> bool:
    with files.open_regular(path) as file:
        return _seam(file, was.position) == was.seam


def _seam(file: BinaryIO, position: int) -> bytes:
    """A digest of which file this is, how it starts, and what comes just before `position`."""
    length = min(_SEAM, position)
    ends = [os.pread(file.fileno(), length, start) for start in (0, position - length)]
    return hashlib.sha256(repr((os.fstat(file.fileno()).st_ino, ends)).encode()).digest()


def _number_of(index: Connection, source: HistoryFile) -> int:
    path = os.fsencode(source.path)
    saved_as = storable(os.path.basename(source.path)) if source.saved else None
    index.execute(
        "INSERT OR IGNORE INTO sources (path, session, saved_as) VALUES (?, ?, ?)",
        (path, storable(source.session), saved_as),
    )
    number: int = index.execute("SELECT number FROM sources WHERE path = ?", [path]).fetchone()[0]
    return number


class _Reading:
    """One file, from its bookmark on. Rows are committed together with a bookmark that covers them."""

    def __init__(
        self, index: Connection, batch: Batch, source: HistoryFile, file: BinaryIO, was: _Bookmark
    ) -> None:
        self._index, self._batch, self._source, self._file = index, batch, source, file
        self._number = _number_of(index, source)
        self._position = file.seek(was.position)
        self._entry = was.last_entry or tables.span(self._number)[0]
        self._open_calls = parse_object(was.open_calls)  # The tool and the echo of each awaited result.

    def finish(self) -> None:
        now = os.fstat(self._file.fileno())
        if self._source.saved:
            name = os.path.basename(self._source.path)
            self._batch.add_entry(self._entry + 1, Line(name, now.st_mtime, "", []), OUTPUT, "", Echo.NONE)
            self._batch.add_text(self._entry + 1, history.saved_text(self._file, name))
        else:
            for line, position in history.lines(self._file):
                self._position = position
                for entry in line.entries:
                    self._add(line, entry)
                if self._batch.uncommitted > COMMIT_EVERY:
                    self._mark(size=self._position, modified=0)
        self._mark(now.st_size, now.st_mtime_ns)

    def _add(self, line: Line, entry: HistoryEntry) -> None:
        self._entry += 1
        tool, echo = entry.tool, Echo.NONE
        if entry.kind == history.CALL:
            output = past_searches.of_output(entry.command)
            self._open_calls[entry.call] = tool, output
            echo = Echo.WHOLE if output else Echo.NONE
        elif entry.kind == history.RESULT:
            tool, echo = self._open_calls.pop(entry.call, (tool, echo))
            for name in entry.saved_names():
                self._batch.add_mention(self._entry, name)
        self._batch.add_entry(self._entry, line, entry.kind, tool, echo)
        if echo != Echo.WHOLE:
            self._batch.add_text(self._entry, [entry.text])

    def _mark(self, size: int, modified: int) -> None:
        seam = _seam(self._file, self._position)
        bookmark = _Bookmark(size, modified, self._position, seam, self._entry, json.dumps(self._open_calls))
        columns = ", ".join(f"{field} = ?" for field in _Bookmark._fields)
        self._index.execute(f"UPDATE sources SET {columns} WHERE number = ?", (*bookmark, self._number))
        if self._batch.uncommitted > COMMIT_EVERY:
            self._batch.commit()
