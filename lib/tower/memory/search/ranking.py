"""Putting entries in order for a query.

An entry scores the BM25 of its best passage, plus a share of each neighbour's. The answer to "Which
database?" may be only "Postgres.", so an entry can be a hit through its neighbours alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from tower.memory.search.echoes import Echo
from tower.memory.search.tables import SPAN

NEIGHBOUR_SHARE = 0.3


class Ranked(NamedTuple):
    entry: int  # Past either end of a transcript, a number that no entry has.
    score: float
    passage: int | None  # The best, if the entry matches by itself.


def rank(index: Connection, expression: str) -> Iterator[Ranked]:
    """Best first; of equals, the later first."""
    echoes = dict(index.execute("SELECT number, echo FROM entries WHERE echo > 0"))
    own, best = _matches(index, expression)
    scores = dict(own)
    for entry, score in own.items():
        if entry not in echoes:
            for neighbour in (entry - 1, entry + 1):
                scores[neighbour] = scores.get(neighbour, 0) + NEIGHBOUR_SHARE * score
    set_aside = {entry: scores.pop(entry) for entry in echoes if entry in scores}
    partial_echoes = {entry: score for entry, score in set_aside.items() if echoes[entry] == Echo.PART}
    for group in (scores, partial_echoes):
        for entry in sorted(sorted(group, reverse=True), key=group.__getitem__, reverse=True):
            yield Ranked(entry, group[entry], best.get(entry))


def owners(index: Connection) -> dict[int, int]:
    """For each saved output, the result that it is the whole of: the first in its session to name it."""
    rows = index.execute(
        f"""SELECT saved.number * {SPAN} + 1, result.number FROM sources saved
            JOIN mentions USING (saved_as)
            JOIN entries result ON result.number = mentions.entry
            JOIN sources transcript ON transcript.number = result.number / {SPAN}
            WHERE transcript.session = saved.session
            ORDER BY result.at DESC, result.number DESC"""
    )
    return dict(rows)


def _matches(index: Connection, expression: str) -> tuple[dict[int, float], dict[int, int]]:
    """Each matching entry's score, and the passage that earned it, which may be in its saved output."""
    owner = owners(index)
    rows = index.execute(
        """SELECT entry, -bm25(words), words.rowid FROM words
           CROSS JOIN passages INDEXED BY entries_by_passage ON number = words.rowid
           WHERE words MATCH ?""",
        [expression],
    )
    scores: dict[int, float] = {}
    best = {}
    for entry, score, passage in rows:
        entry = owner.get(entry, entry)
        if score > scores.get(entry, 0):
            scores[entry], best[entry] = score, passage
    return scores, best
