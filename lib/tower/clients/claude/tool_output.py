"""The text in a tool's result, and how to put other text in its place. A wrong shape is silently ignored."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from tower.clients.hook_protocol import ToolCall
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    Json,
    as_list,
    as_object,
    as_str,
    get_str,
)

_ASKED_FOR = ("Read", "Agent", "Task", "TaskOutput", "Skill")
_TEXT_FIELDS = {"Grep": "content", "WebFetch": "result"}
_LIST_FIELDS = {"Grep": "filenames", "Glob": "filenames", "WebSearch": "results"}
_SAVED = r"Error: result \(.{0,200}?Output has been saved to (/.+?/tool-results/[\w.-]+\.\w+)\.(?:\n|$)"


class Output(NamedTuple):
    text: str
    replaced: Callable[[str], object]
    saved_in: str = ""  # Where the client has put the whole of it, if `text` is only a part.
    command: str | None = None  # Of a call to the shell.


def of(call: ToolCall) -> Output | None:
    """None for what has to stay: what the model asked to read, images, and the client's short receipts."""
    if call.name in _ASKED_FOR:
        return None
    if call.name.startswith("mcp__"):
        return _mcp(call.result)
    result = as_object(call.result)
    if call.name == "Bash":
        return None if result.get("isImage") else _bash(result, get_str(call.input, "command"))
    if text := as_str(result.get(field := _TEXT_FIELDS.get(call.name, ""))):
        return Output(text, lambda new: result | {field: new})
    if items := as_list(result.get(field := _LIST_FIELDS.get(call.name, ""))):
        return Output("\n".join(map(_as_text, items)), lambda new: result | {field: [new]})
    return None


def _bash(result: Json, command: str) -> Output:
    text = "\n".join(filter(None, (get_str(result, "stdout"), get_str(result, "stderr"))))
    rest = {name: value for name, value in result.items() if not name.startswith("persistedOutput")}
    saved_in = get_str(result, "persistedOutputPath")
    return Output(text, lambda new: rest | {"stdout": new, "stderr": ""}, saved_in, command)


def _mcp(result: object) -> Output:
    if isinstance(result, list) and all("type" in as_object(block) for block in result):
        texts = [get_str(block, "text") for block in result if block["type"] == "text"]
        others = [block for block in result if block["type"] != "text"]
        return Output("\n".join(texts), lambda new: [{"type": "text", "text": new}, *others])
    text = _as_text(result)
    saved = re.match(_SAVED, text) if text.startswith("Error: result") else None
    return Output(text, lambda new: new, saved[1] if saved else "")


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
