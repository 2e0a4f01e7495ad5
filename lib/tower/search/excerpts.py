"""Finding the line of a passage that matches best, and quoting it with the text around it."""

from __future__ import annotations

import re
import sqlite3
import textwrap
from contextlib import closing
from typing import NamedTuple

from tower.core.text import printable
from tower.search.text import TOKENIZER, cut_passages, index_terms, strip_colours

MAX_LENGTH = 400
MIN_LENGTH = 160
_CONTEXT_LINES = 2
_ELLIPSIS = "…"
_MAX_MATCH_LENGTH = MIN_LENGTH - 2 * len(_ELLIPSIS)  # So the shortest excerpt still holds the whole match.


class Excerpt(NamedTuple):
    """A passage, split around the line that matches best, or around a part of that line if it is long."""

    before: str
    match: str
    after: str

    def quote(self, max_length: int) -> str:
        """Return the match and the lines around it, in at most `max_length` characters.

        The two sides share the room equally, but a side that needs less leaves the rest to the other.
        """
        line_count = _CONTEXT_LINES + 1  # Each side also holds the rest of the match's own line.
        before = "\n".join(self.before.split("\n")[-line_count:])
        after = "\n".join(self.after.split("\n")[:line_count])

        room = max_length - len(self.match)
        before = _keep_end(before, max(room // 2, room - len(after)))
        after = _keep_start(after, room - len(before))

        lines = printable(strip_colours(before + self.match + after)).split("\n")
        return textwrap.dedent("\n".join(line.rstrip() for line in lines if line.strip()))


def around_match(passage: str, expression: str) -> Excerpt:
    """Split a passage around its best match for an FTS5 expression, or around its first line if none."""
    pieces: list[str] = []
    for line_or_line_end in re.split("(\n)", passage):
        pieces += cut_passages([line_or_line_end], _MAX_MATCH_LENGTH)
    best = _best_piece(pieces, expression)
    return Excerpt(before="".join(pieces[:best]), match=pieces[best], after="".join(pieces[best + 1 :]))


def _best_piece(pieces: list[str], expression: str) -> int:
    """Return the position of the piece that matches best, or else of the first that is not blank.

    The pieces compete in an index of their own, so in a log the one line that differs from the rest wins.
    """
    terms = {position: index_terms(piece) for position, piece in enumerate(pieces) if piece.strip()}
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE VIRTUAL TABLE lines USING fts5 (terms, tokenize='{TOKENIZER}')")
        database.executemany("INSERT INTO lines (rowid, terms) VALUES (?, ?)", terms.items())
        row = database.execute("SELECT rowid FROM lines(?) ORDER BY rank, rowid", [expression]).fetchone()
    if row is None:
        return min(terms, default=0)
    (position,) = row
    return int(position)


def _keep_start(text: str, max_length: int) -> str:
    """Return the start of `text`: whole lines if any fit, or else whole words and an ellipsis."""
    if len(text) <= max_length:
        return text
    start = text[: max_length - len(_ELLIPSIS)]
    whole_lines, line_end, _ = start.rpartition("\n")
    if line_end:
        return whole_lines
    whole_words, _, _ = start.rpartition(" ")
    return (whole_words or start) + _ELLIPSIS


def _keep_end(text: str, max_length: int) -> str:
    """Return the end of `text`, cut as `_keep_start` cuts its start."""
    backwards = text[::-1]
    return _keep_start(backwards, max_length)[::-1]
