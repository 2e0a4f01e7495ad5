"""Putting entries in order for a query.

An entry scores the BM25 of its best passage, plus a share of each neighbour's. The answer to "Which
database?" may be only "Postgres.", so an entry can be a hit through its neighbours alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from tower.memory.search.echoes import Echo
from tower.memory.search.index import SPAN

NEIGHBOUR_SHARE = 0.3


class Ranked(NamedTuple):
    entry: int  # Past either end of a transcript, a number that no entry has.
    score: float
    passage: int | None  # The best, if the entry matches by itself.


def rank(index: Connection, expression: str) -> Iterator[Ranked]:
    """Best first; of equals, the later first."""
    echoes = dict(index.execute("SELECT number, echo FROM entries WHERE echo > 0"))
    best = _best_passages(index, expression)
    scores: dict[int, float] = defaultdict(float)
    for entry, (score, _) in best.items():
        scores[entry] += score
        if entry not in echoes:
            scores[entry - 1] += NEIGHBOUR_SHARE * score
            scores[entry + 1] += NEIGHBOUR_SHARE * score
    last = {entry: scores.pop(entry) for entry in echoes if entry in scores}
    for group in (scores, {entry: score for entry, score in last.items() if echoes[entry] == Echo.PART}):
        for score, entry in sorted(zip(group.values(), group), reverse=True):
            yield Ranked(entry, score, best[entry][1] if entry in best else None)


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


def _best_passages(index: Connection, expression: str) -> dict[int, tuple[float, int]]:
    """The score and number of each matching entry's best passage, its saved output's included."""
    owner = owners(index)
    rows = index.execute(
        """SELECT entry, -bm25(words), words.rowid FROM words
           CROSS JOIN passages INDEXED BY entries_by_passage ON number = words.rowid
           WHERE words MATCH ?""",
        [expression],
    )
    best: dict[int, tuple[float, int]] = {}
    for entry, score, passage in rows:
        entry = owner.get(entry, entry)
        if entry not in best or score > best[entry][0]:
            best[entry] = score, passage
    return best
