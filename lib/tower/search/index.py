"""Bringing an index up to date, reading only what has been added to each file."""

from __future__ import annotations

import hashlib
import json
import os
import unicodedata
from collections.abc import Collection, Iterable
from sqlite3 import Connection, DatabaseError
from typing import BinaryIO, NamedTuple

from tower.clients.claude import history
from tower.clients.claude.history import HistoryEntry, HistoryFile, Line
from tower.core.json_fields import (
    parse_object,
)
from tower.search import past_searches
from tower.search import text as passages
from tower.search import text as terms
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
    forget(index, [number for path, number in source_numbers(index).items() if path not in valid])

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
        self._entry = was.last_entry or span(self._number)[0]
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


# Rows on their way into an index. Written many at a time, they go in much faster.

_FULL = 2**20  # Characters.


class Batch:
    def __init__(self, index: Connection) -> None:
        self._index = index
        self._entries: list[tuple[object, ...]] = []
        self._passages: list[tuple[int, int, int, str]] = []
        self._last_passage: int = index.execute("SELECT max(number) FROM passages").fetchone()[0] or 0
        self._waiting = 0
        self.uncommitted = 0  # Characters.

    def add_entry(self, number: int, line: Line, kind: str, tool: str, echo: Echo) -> None:
        names = map(storable, (line.id, line.agent, tool))
        self._entries.append((number, *names, kind, line.at, int(echo)))

    def add_mention(self, entry: int, saved_as: str) -> None:
        self._index.execute("INSERT OR IGNORE INTO mentions VALUES (?, ?)", (saved_as, entry))

    def add_text(self, entry: int, pieces: Iterable[str]) -> None:
        line = 1
        for passage in passages.cut(pieces):
            self._last_passage += 1
            self._passages.append((self._last_passage, entry, line, storable(passage)))
            line += passage.count("\n")
            self._waiting += len(passage)
            self.uncommitted += len(passage)
            if self._waiting > _FULL:
                self._write()

    def commit(self) -> None:
        self._write()
        self._index.commit()
        self.uncommitted = 0

    def _write(self) -> None:
        words = [(number, terms.for_index(text)) for number, _, _, text in self._passages]
        self._index.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", self._entries)
        self._index.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", self._passages)
        self._index.executemany("INSERT INTO words (rowid, terms) VALUES (?, ?)", words)
        self._entries, self._passages, self._waiting = [], [], 0


def storable(text: str) -> str:
    """JSON and file names can hold half of a surrogate pair, and SQLite cannot."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


# The tables of an index, and taking rows out of them. `intake` puts rows in.
#
# An entry's number is its source's number times `SPAN` plus its place in that source. So its neighbours are
# one below and one above it, and a source's rows are one range. A file of saved output is a single entry.

VERSION = 1
SPAN = 999_999_937  # With a power of two, the entries of different sources would collide in a dict.

# `words` keeps no text, so a row is deleted by giving its terms again, and those depend on Unicode's tables.
_STAMP = VERSION * 1000 + int(unicodedata.unidata_version.split(".")[0])
_SCHEMA = f"""
    PRAGMA page_size = 16384;
    BEGIN;
    CREATE TABLE sources (
        number INTEGER PRIMARY KEY, path BLOB UNIQUE, session TEXT, saved_as TEXT,
        size INTEGER, modified INTEGER, position INTEGER, seam BLOB, last_entry INTEGER, open_calls TEXT
    );
    CREATE TABLE entries (
        number INTEGER PRIMARY KEY, id TEXT COLLATE NOCASE, agent TEXT, tool TEXT, kind TEXT, at REAL,
        echo INTEGER
    );
    CREATE INDEX echoes ON entries (echo) WHERE echo > 0;
    -- The results that name a file of saved output.
    CREATE TABLE mentions (saved_as TEXT, entry INTEGER, PRIMARY KEY (saved_as, entry)) WITHOUT ROWID;
    CREATE TABLE passages (number INTEGER PRIMARY KEY, entry INTEGER, line INTEGER, text TEXT);
    CREATE INDEX passages_by_entry ON passages (entry);
    -- Lets a query go from many passages to their entries without loading their text.
    CREATE INDEX entries_by_passage ON passages (number, entry);
    CREATE VIRTUAL TABLE words USING fts5 (terms, content='', tokenize='{terms.TOKENIZER}');
    INSERT INTO words (words, rank) VALUES ('hashsize', {8 * 2**20});  -- Fewer segments to merge.
    PRAGMA user_version = {_STAMP};
    COMMIT;
"""


class OtherVersion(DatabaseError):
    pass


def prepare(index: Connection) -> None:
    """Make the tables if the database is new."""
    # There is no waiting for the disk, since what a power cut damages is rebuilt.
    index.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; PRAGMA cache_size = -16000")
    (stamp,) = index.execute("PRAGMA user_version").fetchone()
    if stamp == 0:
        index.executescript(_SCHEMA)
    elif stamp != _STAMP:
        raise OtherVersion("written by another version")


def span(source: int) -> tuple[int, int]:
    """The lowest and the highest number for this source's entries."""
    return source * SPAN, (source + 1) * SPAN - 1


def source_numbers(index: Connection) -> dict[str, int]:
    """Each source's number, by its path."""
    return {os.fsdecode(path): number for path, number in index.execute("SELECT path, number FROM sources")}


def forget(index: Connection, numbers: Collection[int]) -> None:
    """Remove these sources, leaving none of their words in the file."""
    if not numbers:
        return
    for number in numbers:
        rows = index.execute("SELECT number, text FROM passages WHERE entry BETWEEN ? AND ?", span(number))
        index.executemany(
            "INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)",
            ((passage, terms.for_index(text)) for passage, text in rows),
        )
        for table in ("passages", "mentions"):
            index.execute(f"DELETE FROM {table} WHERE entry BETWEEN ? AND ?", span(number))
        index.execute("DELETE FROM entries WHERE number BETWEEN ? AND ?", span(number))
        index.execute("DELETE FROM sources WHERE number = ?", [number])
    index.execute("INSERT INTO words (words) VALUES ('optimize')")  # Until then, FTS5 only marks them.
    index.commit()
