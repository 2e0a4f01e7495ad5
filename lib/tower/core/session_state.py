"""What Tower remembers of one agent in one session, chiefly so that nothing is said twice."""

from __future__ import annotations

from tower.core.fast_typing import NamedTuple
from tower.core.merge import StatuslineReport

# Copies of a hook start together. The same occasion any later is a new one.
_TWINS_WITHIN = 10


class ContextUsage(NamedTuple):
    """The client's own count of the context."""

    tokens: int
    at: float
    model: str = ""
    window: int | None = None  # The model's, where the client gives it.
    client_version: str = ""


class SeenPoint(NamedTuple):
    """A compaction point that the client showed. It holds while the settings give `instead_of`."""

    tokens: int
    instead_of: int
    by_compacting: bool = False  # The client compacted there. Otherwise it only said that it would.


class LastNotice(NamedTuple):
    """The last notice about a window."""

    level: int
    percent: float
    resets_at: float | None


class SessionState:
    def __init__(self) -> None:
        self.report: StatuslineReport | None = None
        self.usage: ContextUsage | None = None
        self.model = ""
        self.seen_point: SeenPoint | None = None
        self.read_to = 0  # So many bytes of the transcript have been searched for signs of the point.
        self.refused_at = 0.0  # When the last refusal that was recorded from this session was met.
        self.compacted_at = 0.0
        self.told: dict[str, LastNotice] = {}
        self.context_level = 0
        self.rules_owed = False
        self.loop = ""  # Set in the session that a loop started.
        self.last_call = ""
        self.repeats = 0
        self.stalled_at: int | None = None  # The transcript's size when waiting for it last came to nothing.
        self.event_key = ""
        self.event_at = 0.0
        self.claims: list[str] = []

    def claim(self, occasion: str, what: str, now: float) -> bool:
        """True for the first of the copies of a hook that run for one occasion."""
        if occasion != self.event_key or abs(now - self.event_at) > _TWINS_WITHIN:
            self.event_key, self.event_at, self.claims = occasion, int(now), []
        if what in self.claims:
            return False
        self.claims.append(what)
        return True

    def compacted(self, now: float) -> None:
        """A new climb starts. The transcript will show the old count for a while yet."""
        self.compacted_at, self.context_level, self.repeats = now, 0, 0
        if self.loop:  # The request to end has to be made again: the summary may have dropped it.
            self.told = {}
