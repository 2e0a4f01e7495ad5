"""Cutting text into passages, so that one line of a long log competes on equal terms with a short reply."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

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
