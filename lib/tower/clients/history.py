"""What a session's history holds, in no vendor's terms.

A history is a set of files: transcripts, and tool output that was saved beside them. A transcript is a
sequence of records, and each record holds one or more entries. `claude/history.py` reads Claude Code's.
"""

from __future__ import annotations

from tower.core.fast_typing import Literal, NamedTuple

EntryKind = Literal[
    "prompt",  # What the user typed.
    "reply",
    "thinking",
    "call",  # The model's call of a tool.
    "result",  # What the tool answered.
    "summary",  # What a compaction kept.
    "notice",  # Text that the client wrote in the user's or the model's role.
    "output",  # A whole file of saved tool output.
]


class HistoryFile(NamedTuple):
    path: str
    session_id: str
    is_saved_output: bool = False  # Otherwise the file is a transcript.


class HistoryEntry(NamedTuple):
    """One thing that was said or done."""

    kind: EntryKind
    text: str
    call: str = ""  # The id that a call and its result share.
    tool: str = ""  # The tool's name, in a call.
    command: str = ""  # The command line, in a call of the shell.


class HistoryRecord(NamedTuple):
    """One line of a transcript. Older clients put several entries in one."""

    id: str
    at: float | None
    subagent_id: str  # Empty in the main thread.
    entries: list[HistoryEntry]
