"""Putting entries in order for a query.

An entry scores the BM25 of its best passage, plus a share of each neighbour's. The answer to "Which
database?" may be only "Postgres.", so an entry can be a hit through its neighbours alone.
"""

from __future__ import annotations

import heapq
from collections.abc import Container, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from tower.search.past_searches import Echo
from tower.search.tables import SPAN

NEIGHBOUR_SHARE = 0.3


class Ranked(NamedTuple):
    entry: int  # Past either end of a transcript, a number that no entry has.
    score: float
    passage: int | None  # The best, if the entry matches by itself.


def rank(index: Connection, expression: str) -> Iterator[Ranked]:
    """Best first; of equals, the later first."""
    echoes = dict(index.execute("SELECT number, echo FROM entries WHERE echo > 0"))
    own, best = _matches(index, expression)
    partial_echoes = []
    for entry, score in in_order(own, echoes):
        ranked = Ranked(entry, score, best.get(entry))
        if entry not in echoes:
            yield ranked
        elif echoes[entry] == Echo.PART:
            partial_echoes.append(ranked)
    yield from partial_echoes


def in_order(own: dict[int, float], echoes: Container[int]) -> Iterator[tuple[int, float]]:
    """Entries with their whole scores, of which only as many are worked out as are asked for.

    The matches are visited from the best down. An entry that is next to none of those visited cannot beat
    three of the present one in a row, so whatever beats that is in its final place.
    """

    def lent(entry: int) -> float:
        return 0 if entry in echoes else own.get(entry, 0)

    seen: set[int] = set()
    heap: list[tuple[float, int]] = []  # Both negated.
    for match in sorted(own, key=own.__getitem__, reverse=True):
        while heap and -heap[0][0] > _with_neighbours(own[match], own[match], own[match]):
            score, entry = heapq.heappop(heap)
            yield -entry, -score
        for entry in (match,) if match in echoes else (match - 1, match, match + 1):
            if entry not in seen:
                seen.add(entry)
                score = _with_neighbours(own.get(entry, 0), lent(entry - 1), lent(entry + 1))
                heapq.heappush(heap, (-score, -entry))
    yield from ((-entry, -score) for score, entry in sorted(heap))


def _with_neighbours(own: float, before: float, after: float) -> float:
    return own + NEIGHBOUR_SHARE * (before + after)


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
