"""What happens in a session, in no vendor's terms. An agent turns its client's output into these."""

from __future__ import annotations

from dataclasses import dataclass, field

from tower.core.quota import Figure

PASSING, LOGIN, BUDGET, OTHER = "passing", "login", "budget", "other"


class Event:
    """Any of these but `Retrying` shows that the session is alive. A bare one shows no more."""


@dataclass(frozen=True)
class Started(Event):
    """The client began its turn on this model, named as a refusal would name it."""

    model: str | None


@dataclass(frozen=True)
class Replied(Event):
    """A reply in the main thread began, with this count of the context and this compaction point."""

    context: int = 0
    point: int = 0


@dataclass(frozen=True)
class Said(Event):
    text: str


@dataclass(frozen=True)
class Called(Event):
    tool: str
    detail: str


@dataclass(frozen=True)
class Returned(Event):
    """The tools of the main thread's last reply have all returned, which is when the model hears notices."""


@dataclass(frozen=True)
class Compacted(Event):
    pass


@dataclass(frozen=True)
class Measured(Event):
    """Quota figures, from a request that began `age` seconds ago."""

    figures: dict[str, Figure]
    age: float = field(default=0, compare=False)


@dataclass(frozen=True)
class Refused(Event):
    """A wall. With no reset it is met with a backoff. The last two are as in `quota.Refusal`."""

    limit: str
    resets_at: float | None
    model: str | None = None
    by_default: bool = False


@dataclass(frozen=True)
class Overdrawn(Event):
    """Past a wall, and being served for money."""

    wall: Refused


@dataclass(frozen=True)
class Billed(Event):
    """The session runs on a key and not on the subscription."""

    source: str


@dataclass(frozen=True)
class Retrying(Event):
    pass


@dataclass(frozen=True)
class Denied(Event):
    what: str
    remedy: str  # The client's arguments that would allow it, quoted for a shell.


@dataclass(frozen=True)
class Finished(Event):
    """The client's verdict on the turn. With `more_to_come`, agents in the background will start another."""

    fault: str | None = None
    message: str = ""
    cost: float | None = None
    more_to_come: bool = False
