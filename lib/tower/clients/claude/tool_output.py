"""Finding the text in the result of a Claude Code tool, and putting other text in its place.

Each tool's result has a shape of its own. A replacement has to keep that shape, or the client silently
ignores it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from tower.clients.hook_protocol import ToolCall
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import Json, as_object, get_list, get_str

_READING_TOOLS = ("Read", "Agent", "Task", "TaskOutput", "Skill")  # The model asked for all that they give.
_TEXT_FIELD_BY_TOOL = {"Grep": "content", "WebFetch": "result"}
_LIST_FIELD_BY_TOOL = {"Grep": "filenames", "Glob": "filenames", "WebSearch": "results"}
# What the client gives in place of an MCP result that is too large. It is compiled only when it is needed.
_SAVED_MCP_RESULT = (
    r"Error: result \(.{0,200}?Output has been saved to (?P<path>/.+?/tool-results/[\w.-]+\.\w+)\.(?:\n|$)"
)


class ToolOutput(NamedTuple):
    """The text of a tool's result."""

    text: str
    replaced: Callable[[str], object]  # Returns the result with the given text in place of this one.
    saved_in: str = ""  # Where the client has saved the whole text, if `text` is only a part.
    command: str | None = None  # Set for a call to the shell.


def extract(call: ToolCall) -> ToolOutput | None:
    """Return the call's output, or None if it has to stay.

    What stays is anything that the model asked to read, images, and the short receipts of the other tools.
    """
    if call.name in _READING_TOOLS:
        return None
    if call.name.startswith("mcp__"):
        return _mcp_output(call.result)
    result = as_object(call.result)
    if call.name == "Bash":
        return _bash_output(result, get_str(call.input, "command"))

    text_field = _TEXT_FIELD_BY_TOOL.get(call.name)
    if text_field and get_str(result, text_field):
        return _text_field_output(result, text_field)
    list_field = _LIST_FIELD_BY_TOOL.get(call.name)
    if list_field and get_list(result, list_field):
        return _list_field_output(result, list_field)
    return None


def _text_field_output(result: Json, field: str) -> ToolOutput:
    return ToolOutput(text=result[field], replaced=lambda new_text: result | {field: new_text})


def _list_field_output(result: Json, field: str) -> ToolOutput:
    lines = [_as_text(member) for member in result[field]]
    return ToolOutput(text="\n".join(lines), replaced=lambda new_text: result | {field: [new_text]})


def _bash_output(result: Json, command: str) -> ToolOutput | None:
    if result.get("isImage"):
        return None
    streams = (get_str(result, "stdout"), get_str(result, "stderr"))
    # A replacement is all that the model should get, so it must not point to the client's saved output.
    other_fields = {name: value for name, value in result.items() if not name.startswith("persistedOutput")}
    return ToolOutput(
        text="\n".join(stream for stream in streams if stream),
        replaced=lambda new_text: other_fields | {"stdout": new_text, "stderr": ""},
        saved_in=get_str(result, "persistedOutputPath"),
        command=command,
    )


def _mcp_output(result: object) -> ToolOutput:
    """Return the output of an MCP tool, whose result is a list of content blocks, or else any value."""
    if isinstance(result, list) and all("type" in as_object(block) for block in result):
        return _content_blocks_output(result)
    text = _as_text(result)
    return ToolOutput(text=text, replaced=lambda new_text: new_text, saved_in=_saved_mcp_path(text))


def _content_blocks_output(blocks: list[Json]) -> ToolOutput:
    texts = [get_str(block, "text") for block in blocks if block["type"] == "text"]
    other_blocks = [block for block in blocks if block["type"] != "text"]
    return ToolOutput(
        text="\n".join(texts),
        replaced=lambda new_text: [{"type": "text", "text": new_text}, *other_blocks],
    )


def _saved_mcp_path(text: str) -> str:
    """Return the file in which the client says that it saved an MCP result, or ""."""
    if not text.startswith("Error: result"):
        return ""
    match = re.match(_SAVED_MCP_RESULT, text)
    return match["path"] if match else ""


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
