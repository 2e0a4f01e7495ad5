"""From any text to an FTS5 expression. Only letters and digits get through, so nothing is ever syntax."""

from __future__ import annotations

from typing import NamedTuple

from tower.search import terms

MOST_TERMS = 200
_LONGEST_PHRASE = 40

_STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could
    d did didn do does doesn doing don each for from had has have having he her here hers him his how i if
    in into is isn it its just ll m me more most my no nor not of on or other our ours re s she should so
    some such t than that the their theirs them then there these they this those to too us ve very was wasn
    we were what when where which while who whom whose why will with would you your yours
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


class Query(NamedTuple):
    expression: str  # Empty if the text has no word.
    cut: bool  # The text has more than MOST_TERMS terms, and the first were taken.


def parse(text: str) -> Query:
    """Any of the words will do. Words that stand together as they do in the query count once more."""
    words = terms.words(text)
    telling = [word for word in words if word.lower() not in STOP_WORDS] or words
    compounds = [terms.words(piece) for piece in text.split()]  # Such as is_open, or a path.
    phrases = [" ".join(run) for run in (words, *compounds) if 1 < len(run) <= _LONGEST_PHRASE]
    found = (*telling, *terms.camel_case_names(text), *phrases)
    wanted = list({term.lower(): term for term in found}.values())
    quoted = [f'"{term}"*' if terms.is_lone_character(term) else f'"{term}"' for term in wanted[:MOST_TERMS]]
    return Query(" OR ".join(quoted), cut=len(wanted) > MOST_TERMS)
