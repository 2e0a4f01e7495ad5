"""Bringing an index up to date, reading only what has been added to each file."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from sqlite3 import Connection
from typing import BinaryIO, NamedTuple

from tower.clients.claude import history
from tower.clients.claude.history import Entry
from tower.clients.claude.history_files import Source
from tower.memory.search import echoes, passages, terms
from tower.memory.search import index as tables
from tower.memory.search.echoes import Echo
from tower.memory.search.scope import Tell, unless_unreadable
from tower.store import files

OUTPUT = "output"  # The kind of entry that a file of saved output is.
COMMIT_EVERY = 4 * 2**20  # Characters. An interrupted search loses no more work than this.
_WORTH_A_WORD = 100 * 2**20
_SEAM = 4096


class _Bookmark(NamedTuple):
    """How far a file has been read, and what it was like then."""

    size: int = 0
    modified: int = 0
    position: int = 0
    seam: bytes = b""


def catch_up(index: Connection, sources: list[Source], tell: Tell) -> None:
    """Make the index hold these sources, as they are now, and no others."""
    rows = index.execute("SELECT path, size, modified, position, seam FROM sources")
    bookmarks = {os.fsdecode(path): _Bookmark(*rest) for path, *rest in rows}
    valid, unread = set(), []
    for source in sources:
        with unless_unreadable(source.path, tell):
            now, was = os.stat(source.path), bookmarks.get(source.path, _Bookmark())
            if (now.st_size, now.st_mtime_ns) == (was.size, was.modified):
                valid.add(source.path)
            elif was.position and now.st_size > was.size and _only_grew(source.path, was):
                valid.add(source.path)
                unread.append((now, source, was.position))
            else:
                unread.append((now, source, 0))
    tables.forget(index, [number for path, number in tables.sources(index).items() if path not in valid])

    if (size := sum(now.st_size - position for now, _, position in unread)) > _WORTH_A_WORD:
        tell(f"indexing {size // 2**20:,} MB; later searches read only what is new")
    writer = _Writer(index)
    for _, source, position in sorted(unread, key=lambda it: it[0].st_mtime_ns):
        with unless_unreadable(source.path, tell), files.open_regular(source.path) as file:
            file.seek(position)
            writer.read(source, file)
    index.commit()


def _only_grew(path: str, was: _Bookmark) -> bool:
    with files.open_regular(path) as file:
        return _seam(file, was.position) == was.seam


def _seam(file: BinaryIO, position: int) -> bytes:
    """A digest of which file this is, how it starts, and what comes just before `position`."""
    length = min(_SEAM, position)
    ends = [os.pread(file.fileno(), length, start) for start in (0, position - length)]
    return hashlib.sha256(repr((os.fstat(file.fileno()).st_ino, ends)).encode()).digest()


class _Writer:
    def __init__(self, index: Connection) -> None:
        self._index = index
        self._uncommitted = 0

    def read(self, source: Source, file: BinaryIO) -> None:
        now = os.fstat(file.fileno())
        number, last = self._enter(source)
        position = file.tell()
        if source.saved:
            name = os.path.basename(source.path)
            self._add_entry(last + 1, Entry(_storable(name), now.st_mtime, "", OUTPUT), Echo.NONE)
            self._add_text(last + 1, history.saved_text(file, name))
        else:
            for entries, position in history.entries(file):
                for entry in entries:
                    last += 1
                    self._add(last, entry)
                if self._uncommitted > COMMIT_EVERY:
                    self._mark(number, _Bookmark(position, 0, position, _seam(file, position)))
        self._mark(number, _Bookmark(now.st_size, now.st_mtime_ns, position, _seam(file, position)))

    def _enter(self, source: Source) -> tuple[int, int]:
        """The source's number, and that of its last entry so far."""
        path, session = os.fsencode(source.path), _storable(source.session)
        saved_as = _storable(os.path.basename(source.path)) if source.saved else None
        self._index.execute(
            "INSERT OR IGNORE INTO sources (path, session, saved_as) VALUES (?, ?, ?)",
            (path, session, saved_as),
        )
        (number,) = self._index.execute("SELECT number FROM sources WHERE path = ?", [path]).fetchone()
        span = tables.span(number)
        found = self._index.execute("SELECT max(number) FROM entries WHERE number BETWEEN ? AND ?", span)
        return number, found.fetchone()[0] or span[0]

    def _mark(self, number: int, bookmark: _Bookmark) -> None:
        self._index.execute(
            "UPDATE sources SET size = ?, modified = ?, position = ?, seam = ? WHERE number = ?",
            (*bookmark, number),
        )
        if self._uncommitted > COMMIT_EVERY:
            self._index.commit()
            self._uncommitted = 0

    def _add(self, number: int, entry: Entry) -> None:
        echo, call, tool = Echo.NONE, _storable(entry.call), _storable(entry.tool)
        if entry.kind == history.CALL:
            output = echoes.of_output(entry.command)
            self._index.execute("INSERT INTO calls VALUES (?, ?, ?, ?)", (number, call, tool, int(output)))
            echo = Echo.WHOLE if output else Echo.NONE
        elif entry.kind == history.RESULT:
            tool, echo = self._index.execute(
                "SELECT tool, echo FROM calls WHERE id = ? AND entry BETWEEN ? AND ? ORDER BY entry DESC",
                (call, *tables.span(number // tables.SPAN)),
            ).fetchone() or (tool, echo)
        for name in entry.saved_names():
            self._index.execute("INSERT OR IGNORE INTO mentions VALUES (?, ?)", (name, number))
        self._add_entry(number, entry._replace(tool=tool), echo)
        if echo != Echo.WHOLE:
            self._add_text(number, [entry.text])

    def _add_entry(self, number: int, entry: Entry, echo: Echo) -> None:
        self._index.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                number,
                _storable(entry.id),
                entry.at,
                _storable(entry.agent),
                entry.kind,
                entry.tool,
                int(echo),
            ),
        )

    def _add_text(self, entry: int, pieces: Iterable[str]) -> None:
        line = 1
        for passage in map(_storable, passages.cut(pieces)):
            row = self._index.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?)", (entry, line, passage))
            self._index.execute(
                "INSERT INTO words (rowid, terms) VALUES (?, ?)", (row.lastrowid, terms.for_index(passage))
            )
            line += passage.count("\n")
            self._uncommitted += len(passage)


def _storable(text: str) -> str:
    """JSON can hold half of a surrogate pair, and SQLite cannot."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()
