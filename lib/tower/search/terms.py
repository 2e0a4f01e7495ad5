"""Preparing text for SQLite's tokenizer, which stems, folds case and splits at punctuation, `_` included.

What it cannot do is done here, alike for the history and the query: camelCase is split, and Chinese,
Japanese and Korean, where a space does not mark off a word, become overlapping pairs of characters.
A change here needs a new `tables.VERSION`.
"""

from __future__ import annotations

import re
import unicodedata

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


def words(text: str) -> list[str]:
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
