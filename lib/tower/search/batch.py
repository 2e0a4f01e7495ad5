"""Rows on their way into an index. Written many at a time, they go in much faster."""

from __future__ import annotations

from collections.abc import Iterable
from sqlite3 import Connection

from tower.clients.claude.history import Line
from tower.search import passages, terms
from tower.search.past_searches import Echo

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
