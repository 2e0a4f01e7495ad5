"""What a scripted model replies, and what it was asked, in no vendor's terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tower.core.json_fields import Json

RequestKind = Literal[
    "main",
    "subagent",
    "compaction",  # The client asks for a summary.
    "side",  # The client asks for something of its own, such as a title.
]
WindowUse = tuple[float, float]  # The percent used, and the time of the reset.

_NOTICE_PREFIX = "[tower] "
_STRUCTURAL_KEYS = ("type", "role", "id", "tool_use_id", "cache_control")  # Their values are not text.


@dataclass(frozen=True)
class Tool:
    """The model's call of a tool."""

    name: str
    input: Json


def bash(command: str) -> Tool:
    return Tool("Bash", {"command": command})


def write(path: object, content: str) -> Tool:
    return Tool("Write", {"file_path": str(path), "content": content})


@dataclass(frozen=True)
class Reply:
    """One answer of the model. A reply without tools ends the turn."""

    text: str = ""
    tools: list[Tool] = field(default_factory=list)
    context: int = 20_000  # In tokens. The client trusts this count, so no test needs a large conversation.
    five_hour: WindowUse | None = None
    seven_day: WindowUse | None = None
    fable_week: WindowUse | None = None  # Fable's own weekly window.
    refused: tuple[str, float | None] | None = None  # The limit that was hit, and its reset if it has one.
    extra_usage: bool = False  # With `refused`: the request succeeds all the same, and is billed.
    status: int = 200  # Any other HTTP status is a fault that has nothing to do with quota.
    error: Json = field(default_factory=dict)  # Fields of a failure's error, in the vendor's own terms.
    headers: dict[str, str] = field(default_factory=dict)  # More headers, in the vendor's own terms.
    delay: float = 0  # Seconds of silence in the middle of the stream.
    earlier_passes: tuple[int, ...] = ()  # The context in each pass before the last. All are billed.

    @property
    def is_rejected(self) -> bool:
        """Whether the request fails at a usage limit."""
        return self.refused is not None and not self.extra_usage

    @property
    def spoken_text(self) -> str:
        """The text to send. A reply cannot be empty, so one with no text and no tools says "ok"."""
        if self.text or self.tools:
            return self.text
        return "ok"


@dataclass(frozen=True)
class ApiRequest:
    """A request as the model received it."""

    kind: RequestKind
    at: float
    body: Json
    text: str  # Everything in the conversation.
    news: str  # What came after the model's last reply.
    first: bool  # True if the model has not replied in this conversation yet.

    @property
    def notices(self) -> list[str]:
        """Tower's notices in the news, without whatever the client put before them on their line."""
        lines = [line for line in self.news.splitlines() if _NOTICE_PREFIX in line]
        return [line[line.index(_NOTICE_PREFIX) :] for line in lines]


Step = Reply | Callable[[ApiRequest], Reply]


class Script:
    """Gives replies in order. When they run out, the model says "ok"."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self._remaining_steps = iter(steps)
        self._known_steps = steps if isinstance(steps, Sequence) else ()  # A generator cannot be read ahead.

    def first_fixed_reply(self) -> Reply:
        """Return the first reply that does not depend on a request, or an empty one."""
        for step in self._known_steps:
            if isinstance(step, Reply):
                return step
        return Reply()

    def next_reply(self, request: ApiRequest) -> Reply:
        step = next(self._remaining_steps, Reply("ok"))
        return step if isinstance(step, Reply) else step(request)


def since_last_reply(messages: list[Json], is_from_model: Callable[[Json], bool]) -> list[Json]:
    """Return the messages after the model's last one, or all of them if it has sent none."""
    start = 0
    for position, message in enumerate(messages):
        if is_from_model(message):
            start = position + 1
    return messages[start:]


def text_of(messages: list[Json]) -> str:
    """Return all the text in these messages, however deeply it is nested."""
    return "\n".join(_strings(messages))


def _strings(value: object) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        return _strings([member for key, member in value.items() if key not in _STRUCTURAL_KEYS])
    if isinstance(value, list):
        return [text for member in value for text in _strings(member)]
    return []
