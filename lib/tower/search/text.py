"""Preparing text for SQLite's tokenizer, which stems, folds case and splits at punctuation, `_` included.

What it cannot do is done here, alike for the history and the query: camelCase is split, and Chinese,
Japanese and Korean, where a space does not mark off a word, become overlapping pairs of characters.
A change here needs a new `tables.VERSION`.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

TOKENIZER = "porter unicode61 remove_diacritics 2"

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SYMBOL = re.compile(r"[^\x00-\x7f\w]")  # SQLite takes those newer than Unicode 6.1 for letters.
_CJK = re.compile("[\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af]+")
# The capital comes first in the pattern, because the engine skips to such a start many times faster.
_HUMP = re.compile(r"([A-Z])(?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_JOINT = "\x01"  # Stands at each hump. To SQLite it is punctuation.
_JOINTED = re.compile(rf"(?<![^\W_])[^\W_]+(?:{_JOINT}[^\W_]+)+")
_WORD = re.compile(r"[^\W_]+")


def for_index(text: str) -> str:
    """The text's words in order, then the other forms by which it can be found."""
    text = _plain(text)
    # A query of one character is a prefix of pairs, and no pair starts with a run's last character.
    endings = [] if text.isascii() else [run[-1] for run in _CJK.findall(text) if len(run) > 1]
    split = _split(text)
    return " ".join([split, *_unsplit(split), *endings])


def words_of(text: str) -> list[str]:
    """The text's words in the order in which `for_index` has them."""
    return _WORD.findall(_split(_plain(text)))


def camel_case_names(text: str) -> list[str]:
    """Kept whole as well, so that GitHub and github find each other."""
    return _unsplit(_split(_plain(text)))


def is_lone_character(word: str) -> bool:
    return len(word) == 1 and bool(_CJK.match(word))


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def _plain(text: str) -> str:
    text = uncoloured(text).replace(_JOINT, " ")
    return text if text.isascii() else _SYMBOL.sub(" ", unicodedata.normalize("NFKC", text))


def _split(text: str) -> str:
    text = _HUMP.sub(lambda capital: _JOINT + capital[0], text)
    return text if text.isascii() else _CJK.sub(lambda run: f" {_pairs(run[0])} ", text)


def _pairs(run: str) -> str:
    return " ".join(map(str.__add__, run, run[1:])) or run


def _unsplit(split: str) -> list[str]:
    if _JOINT not in split:
        return []
    likely = " ".join([piece for piece in split.split() if _JOINT in piece])  # Spares the slow pattern.
    return [name.replace(_JOINT, "") for name in _JOINTED.findall(likely)]


# From any text to an FTS5 expression. Only letters and digits get through, so nothing is ever syntax.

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
    words = words_of(text)
    telling = [word for word in words if word.lower() not in STOP_WORDS] or words
    compounds = [words_of(piece) for piece in text.split()]  # Such as is_open, or a path.
    phrases = [" ".join(run) for run in (words, *compounds) if 1 < len(run) <= _LONGEST_PHRASE]
    found = (*telling, *camel_case_names(text), *phrases)
    wanted = list({term.lower(): term for term in found}.values())
    quoted = [f'"{term}"*' if is_lone_character(term) else f'"{term}"' for term in wanted[:MOST_TERMS]]
    return Query(" OR ".join(quoted), cut=len(wanted) > MOST_TERMS)


# Cutting text into passages, so that one line of a long log competes on equal terms with a short reply.

SIZE = 2000

# Where to cut, best first: after the last line end, the last space, or the last punctuation.
_BREAKS = [re.compile(f"(?s).*{mark}") for mark in (r"\n", r"\s", r"\W")]


def cut(pieces: Iterable[str], size: int = SIZE) -> Iterator[str]:
    """Passages of at most `size` characters that add up to the same text as `pieces`."""
    rest = ""
    for piece in pieces:
        text, start = rest + piece, 0
        while len(text) - start > size:
            breaks = (pattern.match(text, start + size // 4, start + size) for pattern in _BREAKS)
            end = next((found.end() for found in breaks if found), start + size)
            yield text[start:end]
            start = end
        rest = text[start:]
    if rest:
        yield rest
