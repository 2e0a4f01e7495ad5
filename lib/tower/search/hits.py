"""The two things to ask of a history: which entries match, and all of one entry."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from itertools import islice
from sqlite3 import Connection, DatabaseError
from typing import NamedTuple

from tower.core import text
from tower.core.errors import Status, TowerError
from tower.search import cache, excerpts, query, ranking
from tower.search.excerpts import Excerpt
from tower.search.past_searches import Echo
from tower.search.scope import Scope, Tell
from tower.search.tables import SPAN, sources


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
    for entry, score, best in ranking.rank(index, expression):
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
    path_of = {number: path for path, number in sources(index).items()}
    saved = [output for output, owner in ranking.owners(index).items() if owner in copies]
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
