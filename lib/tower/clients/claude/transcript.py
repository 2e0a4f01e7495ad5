"""The client's own count of the context, from the end of a transcript."""

from __future__ import annotations

import os
import time

from tower.clients.claude import compaction, home
from tower.clients.hook_call import Call, Sighting
from tower.core import loose, times
from tower.core.marks import Usage
from tower.store import files

_TAIL = 16 * 2**20
_LONGEST_REPLY = 2**20
_LAG = 0.2  # A reply reaches the file up to 100 ms after the hooks for its tools have started.


def sight(call: Call, stalled_size: int) -> Sighting:
    """After tools, wait a moment for the reply that called them, unless the file has stopped growing."""
    awaited = [tool.id.encode("utf-8", "replace") for tool in call.tools if tool.id]
    deadline, seen = time.monotonic() + _LAG, Sighting(size=-1)
    while True:
        path = _path(call)
        size = 1 + (os.path.getsize(path) if os.path.isfile(path) else 0)
        if size != seen.size:
            usage, line = _last_reply(path, main=not call.agent) if size > 1 else (None, b"")
            seen = Sighting(usage, any(tool in line for tool in awaited), size)
        if seen.current or not awaited or size == stalled_size or time.monotonic() > deadline:
            return seen
        time.sleep(0.01)


def _path(call: Call) -> str:
    """A subagent's hooks are given its parent's transcript."""
    if not call.agent:
        return call.transcript
    name = f"agent-{call.agent}.jsonl"
    subagents = os.path.join(home.session_folder(call.transcript), "subagents")
    workflows = os.path.join(subagents, "workflows")
    folders = [
        subagents,
        *(f"{workflows}/{it}" for it in (os.listdir(workflows) if os.path.isdir(workflows) else ())),
    ]
    return next((path for folder in folders if os.path.isfile(path := os.path.join(folder, name))), "")


def _last_reply(path: str, main: bool) -> tuple[Usage | None, bytes]:
    """An API error leaves a reply with a count of zero, which measures nothing."""
    with files.open_regular(path) as file:
        for line in files.lines_backwards(file, _TAIL, _LONGEST_REPLY):
            if b'"usage"' not in line and b'"compact_boundary"' not in line:
                continue
            record = loose.parse(line)
            if record.get("subtype") == "compact_boundary":
                break
            message = loose.obj(record.get("message"))
            tokens = compaction.context_tokens(loose.obj(message.get("usage")))
            if record.get("type") == "assistant" and tokens and not (main and record.get("isSidechain")):
                model = loose.text(record.get("requestedModel")) or loose.text(message.get("model"))
                return Usage(tokens, times.moment(record.get("timestamp")) or 1, model[:100]), line
    return None, b""
