"""The tables of an index, and taking rows out of them. `intake` puts rows in.

An entry's number is its source's number times `SPAN` plus its place in that source. So its neighbours are
one below and one above it, and a source's rows are one range. A file of saved output is a single entry.
"""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Collection
from sqlite3 import Connection, DatabaseError

from tower.search import terms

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


def sources(index: Connection) -> dict[str, int]:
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
