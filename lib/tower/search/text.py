"""Turning text into what SQLite's full-text search takes: passages, terms and query expressions.

SQLite's tokenizer stems, folds case and splits at punctuation, which includes `_`. Two more steps happen
here, in the same way for the history and for a query:

- A camelCase name is split into its words, and is also kept whole.
- Chinese, Japanese and Korean (CJK) become overlapping pairs of characters, because in those scripts a space
  does not mark off a word.

A change to `index_terms` needs a new `index.VERSION`.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

TOKENIZER = "porter unicode61 remove_diacritics 2"
MAX_PASSAGE_LENGTH = 2000
MAX_QUERY_TERMS = 200
_MAX_PHRASE_WORDS = 40

# Where a passage may end, best first: after the last line end, the last space, or the last punctuation.
_PASSAGE_ENDS = [re.compile(f"(?s).*{mark}") for mark in (r"\n", r"\s", r"\W")]

_WORD = re.compile(r"[^\W_]+")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SYMBOL = re.compile(r"[^\x00-\x7f\w]")  # SQLite takes those newer than Unicode 6.1 for letters.
_CJK_RUN = re.compile(
    "[\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af]+"
)
# A capital that starts a word inside a name: the U of parseUser, or the S of HTTPServer. The capital comes
# first in the pattern, because the engine skips to such a start many times faster.
_INNER_CAPITAL = re.compile(r"([A-Z])(?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_WORD_BREAK = "\x01"  # Goes before each inner capital. To SQLite it is punctuation.
_NAME_WITH_BREAKS = re.compile(rf"(?<![^\W_])[^\W_]+(?:{_WORD_BREAK}[^\W_]+)+")

_STOP_WORD_LIST = """
    a about after again all also am an and any are as at be because been before being both but by can could
    d did didn do does doesn doing don each for from had has have having he her here hers him his how i if
    in into is isn it its just ll m me more most my no nor not of on or other our ours re s she should so
    some such t than that the their theirs them then there these they this those to too us ve very was wasn
    we were what when where which while who whom whose why will with would you your yours
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())


# Passages


def cut_passages(pieces: Iterable[str], max_length: int = MAX_PASSAGE_LENGTH) -> Iterator[str]:
    """Yield passages of at most `max_length` characters, which add up to the same text as `pieces`.

    Passages are what gets scored, so that one line of a long log competes on equal terms with a short reply.
    """
    rest = ""
    for piece in pieces:
        text = rest + piece
        start = 0
        while len(text) - start > max_length:
            end = _passage_end(text, start, max_length)
            yield text[start:end]
            start = end
        rest = text[start:]
    if rest:
        yield rest


def _passage_end(text: str, start: int, max_length: int) -> int:
    earliest = start + max_length // 4
    latest = start + max_length
    for pattern in _PASSAGE_ENDS:
        if match := pattern.match(text, earliest, latest):
            return match.end()
    return latest


# Terms


def index_terms(text: str) -> str:
    """Return what the index holds for a text: its words in order, then the other forms that find it."""
    text = _normalize(text)
    separated = _separate_words(text)
    return " ".join([separated, *_camel_case_names(separated), *_last_cjk_characters(text)])


def strip_colours(text: str) -> str:
    return _COLOUR_CODE.sub("", text)


def _words(text: str) -> list[str]:
    """Return the text's words, in the order in which `index_terms` has them."""
    return _WORD.findall(_separate_words(_normalize(text)))


def _normalize(text: str) -> str:
    text = strip_colours(text).replace(_WORD_BREAK, " ")
    if text.isascii():
        return text
    return _SYMBOL.sub(" ", unicodedata.normalize("NFKC", text))


def _separate_words(text: str) -> str:
    """Return the text with breaks inside its camelCase names, and with its CJK as pairs of characters."""
    text = _INNER_CAPITAL.sub(lambda capital: _WORD_BREAK + capital.group(), text)
    if text.isascii():
        return text
    return _CJK_RUN.sub(lambda run: f" {_character_pairs(run.group())} ", text)


def _character_pairs(run: str) -> str:
    """Return "AB BC CD" for "ABCD". A single character stays as it is."""
    if len(run) == 1:
        return run
    return " ".join(map(str.__add__, run, run[1:]))


def _camel_case_names(separated: str) -> list[str]:
    """Return the names that `_separate_words` split, whole again, so that GitHub and github match."""
    if _WORD_BREAK not in separated:
        return []
    # The pattern is slow, so it sees only the pieces that can match.
    candidates = " ".join([piece for piece in separated.split() if _WORD_BREAK in piece])
    return [name.replace(_WORD_BREAK, "") for name in _NAME_WITH_BREAKS.findall(candidates)]


def _last_cjk_characters(text: str) -> list[str]:
    """Return the last character of each run of CJK.

    A query of one character finds the pairs that start with it, and no pair starts with a run's last.
    """
    if text.isascii():
        return []
    return [run[-1] for run in _CJK_RUN.findall(text) if len(run) > 1]


# Queries


class SearchQuery(NamedTuple):
    expression: str  # In FTS5's syntax. Empty if the text has no word.
    is_truncated: bool  # The text has more than MAX_QUERY_TERMS terms, and only the first are used.


def parse_query(text: str) -> SearchQuery:
    """Return a query that matches any of the text's words, and scores more where they stand together.

    Only letters and digits get through, so nothing in the text is ever taken for FTS5's syntax.
    """
    names = _camel_case_names(_separate_words(_normalize(text)))
    by_lower_case = {term.lower(): term for term in (*_keywords(text), *names, *_phrases(text))}
    terms = list(by_lower_case.values())
    expression = " OR ".join(_quote(term) for term in terms[:MAX_QUERY_TERMS])
    return SearchQuery(expression, is_truncated=len(terms) > MAX_QUERY_TERMS)


def _keywords(text: str) -> list[str]:
    """Return the words that are not stop words, or all the words if there are no others."""
    words = _words(text)
    keywords = [word for word in words if word.lower() not in _STOP_WORDS]
    return keywords or words


def _phrases(text: str) -> list[str]:
    """Return as phrases the whole text, and each compound in it, such as `is_open` or a path."""
    sequences = [_words(part) for part in (text, *text.split())]
    return [" ".join(words) for words in sequences if 1 < len(words) <= _MAX_PHRASE_WORDS]


def _quote(term: str) -> str:
    if len(term) == 1 and _CJK_RUN.match(term):
        return f'"{term}"*'  # Matches each pair that starts with this character.
    return f'"{term}"'
