"""The record of what the person typed, cut to a size that can follow every compaction."""

from __future__ import annotations

import heapq
from collections import deque

from tower.core import text

LONGEST = 4000
_HEADING = (
    "What the user typed in this session, oldest first. This is a record, not a new request: "
    "its constraints still hold, and later words overrule earlier ones."
)
_LATEST = 3
_CANDIDATES = 600  # More of the shortest prompts than could ever fit.
_FIRST_ROOM, _LATEST_ROOM, _OTHER_ROOM = 900, 450, 400
_LEAST = 120  # A shorter piece of a long prompt says nothing.


class Record:
    """Takes any number of prompts, and keeps only those that could be quoted."""

    def __init__(self) -> None:
        self._count = 0
        self._count_at: dict[str, int] = {}
        self._first: tuple[int, str] | None = None
        self._latest: deque[tuple[int, str]] = deque()
        self._shortest: list[tuple[int, int, str]] = []  # A heap with the longest on top.
        self._among_shortest: dict[str, int] = {}

    def add(self, prompt: str, place: str = "", rewinds: bool = False) -> None:
        if rewinds:
            self._rewind(self._count_at[place])
        self._count_at[place] = self._count
        if not (prompt := text.ends(prompt.strip(), LONGEST)):
            return
        self._count += 1
        if self._first is None:
            self._first = (self._count, prompt)
            return
        self._latest.append((self._count, prompt))
        if len(self._latest) > _LATEST:
            self._keep_if_short(*self._latest.popleft())

    def _rewind(self, count: int) -> None:
        self._count, self._first = min(count, self._count), self._first if count else None
        self._latest = deque(it for it in self._latest if it[0] <= count)
        self._shortest = sorted(it for it in self._shortest if it[1] <= count)
        self._among_shortest = {prompt: number for _, number, prompt in self._shortest}

    def _keep_if_short(self, number: int, prompt: str) -> None:
        """Words that were said again count once, in their later place, so "yes" cannot crowd out the rest."""
        if prompt not in self._among_shortest:
            heapq.heappush(self._shortest, (-len(prompt), number, prompt))
        self._among_shortest[prompt] = number
        if len(self._shortest) > _CANDIDATES:
            del self._among_shortest[heapq.heappop(self._shortest)[2]]

    def quote(self) -> str:
        if self._first is None:
            return ""
        middle = sorted(
            ((n, it) for it, n in self._among_shortest.items()), key=lambda it: (len(it[1]), -it[0])
        )
        wanted = [
            (*self._first, _FIRST_ROOM),
            *((*it, _LATEST_ROOM) for it in reversed(self._latest)),
            *((*it, _OTHER_ROOM) for it in middle),
        ]
        lines = _fit(wanted, LONGEST - len(_HEADING) - 100)
        left_out = self._count - len(lines)
        gaps = [f"({left_out:,} of {self._count:,} are left out.)"] if left_out else []
        return "\n".join([_HEADING, *(lines[number] for number in sorted(lines)), *gaps])


def _fit(wanted: list[tuple[int, str, int]], room: int) -> dict[int, str]:
    """Give each prompt its share, in order of need, and then give what is over to those that were cut."""
    lines: dict[int, str] = {}
    for second_helping in (False, True):
        for number, prompt, share in wanted:
            if second_helping and number not in lines:
                continue
            had = len(lines[number]) + 1 if second_helping else 0
            whole = f"[{number}] " + prompt.replace("\n", "\n  ")
            allowed = min(room + had - 1, LONGEST if second_helping else share)
            if allowed >= min(len(whole), _LEAST):
                lines[number] = text.ends(whole, allowed)
                room += had - len(lines[number]) - 1
    return lines
