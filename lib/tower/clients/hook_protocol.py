"""A hook's input and output in Tower's terms, and what a client has to offer for its hooks to be served."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator

from tower.core.fast_typing import NamedTuple, Protocol
from tower.core.json_fields import (
    Json,
    get_object,
    get_str,
)
from tower.core.quota import Account, Figure
from tower.core.session_state import ContextUsage, SessionState

OUTPUT_LIMIT = 10_000  # UTF-16 units in one hook's output.
RULE_PARTS = 4
RECAP = "recap"
COMPACT = "compact"  # A session's start has this source after a compaction.
WITH_HISTORY = ("resume", "fork")  # After these, the model still has what it was told.
_WAITING_TOOLS = ("Sleep", "TaskOutput", "BashOutput", "Monitor", "ScheduleWakeup")
_WAITING = r"\bsleep[ (]|(?<![\w./])(?<!no-)(?:wait|watch)(?![\w./]|=false)|wait[-_]?for"


class ToolCall(NamedTuple):
    id: str
    name: str
    input: Json
    result: object

    def gist(self) -> str:
        """Without what varies between repeats: its description, and the name of a long result's file."""
        arguments = sorted((name, repr(value)) for name, value in self.input.items() if name != "description")
        result = repr(self.result)
        if "/tool-results/" in result:
            result = re.sub(r"/tool-results/[\w.-]+", "", result)
        return repr((self.name, arguments, result))

    def waits(self) -> bool:
        named = self.name in _WAITING_TOOLS or "wait" in self.name.lower()
        return named or re.search(_WAITING, get_str(self.input, "command")) is not None


class HookCall(NamedTuple):
    session: str
    agent: str  # Empty in the main thread.
    folder: str  # Where the client started.
    transcript: str  # The main thread's.
    turn: str
    prompt: str
    source: str
    tools: list[ToolCall]
    bare: bool = False  # This kind of subagent is given no rule files by the client.
    model: str = ""  # Only some events name it.
    model_window: int | None = None


class TranscriptTail(NamedTuple):
    """What the end of a session's record shows. `current` means that the awaited reply was there."""

    usage: ContextUsage | None = None
    current: bool = True
    stalled_at: int | None = None  # The record's size, if waiting for the reply came to nothing.
    figures: dict[str, Figure] | None = None


class Past(NamedTuple):
    """Something that the person typed, or else the text of a tool call."""

    text: str
    typed: bool = True
    place: str = ""  # Where in the conversation a prompt stands.
    rewinds: bool = False  # It takes back the earlier prompt in its place, and all since.


class HookAnswer:
    def __init__(self) -> None:
        self.to_model: list[str] = []
        self.to_person: list[str] = []
        self.to_summariser = ""
        self.result: object = None  # In place of a tool's own.


class HookClient(Protocol):
    """`claude.hooks` and `codex.hooks` are the two."""

    NAME: str
    TITLE: str
    RULES_IN_PROMPT: bool  # Under the loop.

    def account(self) -> Account: ...

    def read(self, payload: Json) -> HookCall: ...

    def sight(
        self, call: HookCall, stalled_at: int | None, is_news: Callable[[ContextUsage], bool]
    ) -> TranscriptTail:
        """Read the end of the session's record.

        `stalled_at` is that of the last sighting. `is_news` says whether a size of the context would bring a
        notice.
        """

    def compaction_point(self, call: HookCall, usage: ContextUsage, marks: SessionState) -> int:
        """Return the count at which this session compacts. Signs of it are kept in `marks`."""

    def own_rules(self, project: str, folder: str) -> list[str]:
        """The files that the client puts before the model by itself."""

    def past(self, call: HookCall, mentioning: str) -> Iterator[Past]:
        """What the person typed, and the tool calls that mention something, oldest first."""

    def offer_search(self, folder: str, under_loop: bool) -> bool:
        """Make `tower search` reachable from the model's shell. True if it will run with no prompt."""


def read(payload: Json, folder: str, turn: str, tools: list[Json]) -> HookCall:
    """The fields that the clients have in common."""

    def field(name: str, of: Json = payload) -> str:
        return get_str(of, name)

    calls = [
        ToolCall(field("tool_use_id", it), field("tool_name", it), get_object(it, "tool_input"), result)
        for it in tools
        if (result := it.get("tool_response")) is not None
    ]
    session, agent = field("session_id")[:100] or "unknown", field("agent_id")[:100]
    transcript, folder = field("transcript_path"), next(filter(os.path.isdir, (folder, field("cwd"))), ".")
    return HookCall(
        session, agent, folder, transcript, field(turn)[:100], field("prompt"), field("source"), calls
    )


def output(event: str, answer: HookAnswer) -> str:
    if answer.to_summariser:  # The client passes this on raw, so it cannot share an output with JSON.
        return answer.to_summariser
    specific: Json = {"additionalContext": "\n".join(answer.to_model)} if answer.to_model else {}
    if answer.result is not None:
        specific["updatedToolOutput"] = answer.result
    whole: Json = {"hookSpecificOutput": {"hookEventName": event, **specific}} if specific else {}
    if answer.to_person:
        whole["systemMessage"] = "\n".join(answer.to_person)
    return json.dumps(whole) if whole else ""
