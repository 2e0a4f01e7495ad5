"""Finding the line of a passage that matches best, and quoting it with what surrounds it."""

from __future__ import annotations

import re
import sqlite3
import textwrap
from contextlib import closing
from typing import NamedTuple

from tower.core.text import printable
from tower.search import text as passages
from tower.search import text as terms

WIDEST = 400
NARROWEST = 160
_LINES_AROUND = 2
_CUT = "…"


class Excerpt(NamedTuple):
    before: str
    match: str  # Fits in NARROWEST, with a mark on either side.
    after: str

    def within(self, width: int) -> str:
        """At most `width` characters. The side that has less to say leaves its room to the other."""
        before = "\n".join(self.before.split("\n")[-_LINES_AROUND - 1 :])
        after = "\n".join(self.after.split("\n")[: _LINES_AROUND + 1])
        room = width - len(self.match)
        before = _shortened(before[::-1], max(room // 2, room - len(after)))[::-1]
        after = _shortened(after, room - len(before))
        lines = printable(terms.uncoloured(before + self.match + after)).split("\n")
        return textwrap.dedent("\n".join(line.rstrip() for line in lines if line.strip()))


def around_match(passage: str, expression: str) -> Excerpt:
    """The lines compete in an index of their own, so in a log the one line that differs wins."""
    size = NARROWEST - 2 * len(_CUT)
    pieces = [piece for line in re.split("(\n)", passage) for piece in passages.cut([line], size)]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"CREATE VIRTUAL TABLE lines USING fts5 (terms, tokenize='{terms.TOKENIZER}')")
        index.executemany(
            "INSERT INTO lines (rowid, terms) VALUES (?, ?)",
            ((number, terms.for_index(piece)) for number, piece in enumerate(pieces) if piece.strip()),
        )
        found = index.execute("SELECT rowid FROM lines(?) ORDER BY rank, rowid", [expression]).fetchone()
    best = found[0] if found else next((n for n, piece in enumerate(pieces) if piece.strip()), 0)
    return Excerpt("".join(pieces[:best]), pieces[best], "".join(pieces[best + 1 :]))


def _shortened(text: str, room: int) -> str:
    """The start of `text`: whole lines if there are any, else whole words and a mark."""
    if len(text) <= room:
        return text
    start = text[: room - len(_CUT)]
    if "\n" in start:
        return start.rpartition("\n")[0]
    return (start.rpartition(" ")[0] or start) + _CUT
