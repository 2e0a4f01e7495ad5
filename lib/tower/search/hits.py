"""The two things to ask of a history: which entries match, and all of one entry."""

from __future__ import annotations

import heapq
import os
import sys
from collections.abc import Container, Iterator
from itertools import islice
from sqlite3 import Connection, DatabaseError
from typing import NamedTuple

from tower.core import text
from tower.core.errors import Status, TowerError
from tower.search import cache, excerpts
from tower.search import text as query
from tower.search.excerpts import Excerpt
from tower.search.index import SPAN, source_numbers
from tower.search.past_searches import Echo
from tower.search.scope import Scope, Tell


class Heading(NamedTuple):
    """Which entry this is."""

    id: str
    at: float | None
    agent: str
    kind: str
    tool: str
    session: str


class Hit(NamedTuple):
    heading: Heading
    score: float
    matched: bool  # Else only a neighbour does.
    excerpt: Excerpt
    file: str | None  # The saved output that the excerpt is from, and the matching line in it.
    line: int | None


class Whole(NamedTuple):
    heading: Heading
    text: str
    saved: dict[str, str]  # The output that the text stands for, by its path.


def find(scope: Scope, wanted: str, limit: int, tell: Tell) -> list[Hit]:
    expression, cut = query.parse(wanted)
    if cut:
        tell(f"the query is long, so its first {query.MOST_TERMS} terms are used")
    if not expression:
        return []
    return cache.consult(scope, lambda index: list(islice(_hits(index, expression), limit)), tell)


def show(scope: Scope, id: str, tell: Tell) -> Whole | None:
    """The entry with this id, or the only one whose id starts so."""
    return cache.consult(scope, lambda index: _whole(index, text.printable(id).strip()), tell)


def _hits(index: Connection, expression: str) -> Iterator[Hit]:
    listed = set()  # A forked session repeats entries of its parent.
    for entry, score, best in rank(index, expression):
        heading = _heading(index, entry)
        if heading is None or heading.id in listed:
            continue
        listed.add(heading.id)
        line, passage, file = _passage(index, entry, best)
        excerpt = excerpts.around_match(passage, expression)
        line += excerpt.before.count("\n")
        in_file = file is not None and file.endswith(".txt")  # JSON is searched as the text in it.
        yield Hit(heading, score, best is not None, excerpt, file, line if in_file else None)


def _heading(index: Connection, entry: int) -> Heading | None:
    row = index.execute(
        f"""SELECT id, at, agent, kind, tool, session FROM entries
            JOIN sources ON sources.number = entries.number / {SPAN} WHERE entries.number = ?""",
        [entry],
    ).fetchone()
    return Heading(*row) if row else None


def _passage(index: Connection, entry: int, best: int | None) -> tuple[int, str, str | None]:
    """The first line's number, the text and the saved output of passage `best`, or of the entry's first."""
    row = index.execute(
        f"""SELECT line, text, CASE WHEN saved_as IS NOT NULL THEN path END FROM passages
            JOIN sources ON sources.number = entry / {SPAN}
            WHERE passages.number = coalesce(?, (SELECT min(number) FROM passages WHERE entry = ?))""",
        (best, entry),
    ).fetchone()
    if row is None:
        raise DatabaseError("an entry has lost its text")
    line, passage, path = row
    return line, passage, path and os.fsdecode(path)


def _whole(index: Connection, id: str) -> Whole | None:
    first = _first_with(index, id)
    heading = first and _heading(index, first)
    if not first or not heading:
        return None
    copies = [number for (number,) in index.execute("SELECT number FROM entries WHERE id = ?", [heading.id])]
    parts = [number for number in copies if number // SPAN == first // SPAN]
    path_of = {number: path for path, number in source_numbers(index).items()}
    saved = [output for output, owner in owners(index).items() if owner in copies]
    return Whole(
        heading,
        "\n".join(_text(index, part) for part in parts),
        {path_of[output // SPAN]: _text(index, output) for output in saved},
    )


def _first_with(index: Connection, id: str) -> int | None:
    starting = index.execute(
        "SELECT min(number), id FROM entries WHERE id BETWEEN ? AND ? AND echo != ? GROUP BY id ORDER BY id",
        (id, id + chr(sys.maxunicode), int(Echo.WHOLE)),
    ).fetchall()
    if len(starting) > 1 and len(starting[0][1]) > len(id):
        raise TowerError(
            f"{len(starting):,} entries have an id that starts with {id!r}",
            hint="give more of the id",
            status=Status.USAGE,
        )
    return starting[0][0] if starting else None


def _text(index: Connection, entry: int) -> str:
    rows = index.execute("SELECT text FROM passages WHERE entry = ? ORDER BY number", [entry])
    return "".join(passage for (passage,) in rows)


# Putting entries in order for a query.
#
# An entry scores the BM25 of its best passage, plus a share of each neighbour's. The answer to "Which
# database?" may be only "Postgres.", so an entry can be a hit through its neighbours alone.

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
