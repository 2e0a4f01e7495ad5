"""What a scripted model does, and what it was asked, in no vendor's terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from tower.core.json_fields import Json


@dataclass(frozen=True)
class Tool:
    name: str
    input: Json


def bash(command: str) -> Tool:
    return Tool("Bash", {"command": command})


def write(path: object, content: str) -> Tool:
    return Tool("Write", {"file_path": str(path), "content": content})


@dataclass(frozen=True)
class Reply:
    """One answer. Without tools it ends the turn."""

    text: str = ""
    tools: list[Tool] = field(default_factory=list)
    context: int = 20_000  # The client believes this count, so no test needs a large conversation.
    five_hour: tuple[float, float] | None = None  # Percent used, and the reset.
    seven_day: tuple[float, float] | None = None
    fable_week: tuple[float, float] | None = None  # Fable's own weekly window.
    refused: tuple[str, float | None] | None = None  # The limit that was hit, and its reset if it has one.
    extra_usage: bool = False  # With `refused`: the request succeeds, and is billed.
    status: int = 200  # Another status is a fault that has nothing to do with quota.
    delay: float = 0  # Seconds of silence in mid-stream.
    earlier_passes: tuple[int, ...] = ()  # The context in each pass before the last. All are billed.


@dataclass(frozen=True)
class ApiRequest:
    """A request as the model received it."""

    kind: str  # "main", "subagent", "compaction" or "side".
    at: float
    body: Json
    text: str  # Everything in the conversation.
    news: str  # What came after the model's last reply.
    first: bool  # The model has not replied in this conversation yet.

    @property
    def notices(self) -> list[str]:
        """Tower's lines among the news."""
        return [line[line.index("[tower] ") :] for line in self.news.splitlines() if "[tower] " in line]


Step = Reply | Callable[[ApiRequest], Reply]


class Script:
    """Replies in order. When they run out, the model says "ok"."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self._steps = iter(steps)
        self._listed = steps if isinstance(steps, Sequence) else ()

    def first_fixed_reply(self) -> Reply:
        """Return the first reply that is known without a request, or an empty one."""
        return next((step for step in self._listed if isinstance(step, Reply)), Reply())

    def reply(self, request: ApiRequest) -> Reply:
        step = next(self._steps, Reply("ok"))
        return step if isinstance(step, Reply) else step(request)


def strings(value: object) -> list[str]:
    """The texts inside a message, whatever its nesting."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        value = [
            it
            for key, it in value.items()
            if key not in ("type", "role", "id", "tool_use_id", "cache_control")
        ]
    return [text for it in value for text in strings(it)] if isinstance(value, list) else []
