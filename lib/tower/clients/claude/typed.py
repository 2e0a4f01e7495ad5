"""Picking out of a transcript what the person typed, and nothing that only stands in the user's role."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tower.clients.claude import history
from tower.clients.hook_call import Past
from tower.core import loose
from tower.store import files

_NOT_TYPED = (
    "[Request interrupted",
    "Stop hook feedback",
    "<command-name>",
)  # The last is a built-in command.
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.S)
_READ_ONLY = ("Read", "Grep", "Glob")


def past(transcript: str, mentioning: str) -> Iterator[Past]:
    mention = mentioning.encode()
    for line in files.skim(transcript):
        # Most lines are passed over unparsed, or a long session would take seconds.
        spoken = b'"queued_command"' in line or (b'"user"' in line and b'"tool_result"' not in line)
        if not spoken and not (mention in line and b'"tool_use"' in line):
            continue
        record = loose.parse(line)
        if record.get("isSidechain"):
            continue
        for entry in history.entries_in(record):
            if entry.kind == history.PROMPT and not entry.text.startswith(_NOT_TYPED):
                command = entry.text.startswith("<command-message>")
                yield Past(" ".join(_COMMAND.findall(entry.text)) if command else entry.text)
            elif entry.kind == history.CALL and entry.tool not in _READ_ONLY and mentioning in entry.text:
                yield Past(entry.text, typed=False)
