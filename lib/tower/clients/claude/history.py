"""Reading what was said and done in a session. `history_files` finds the files that are read here."""

from __future__ import annotations

import codecs
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from tower.core import loose, times
from tower.core.loose import Json
from tower.store import files

PROMPT, REPLY, THINKING = "prompt", "reply", "thinking"
CALL, RESULT = "call", "result"
SUMMARY, NOTICE = "summary", "notice"

LONGEST_LINE = 128 * 2**20
_BLOCK = 2**20
_SAVED = re.compile(r"tool-results/([\w.-]+\.(?:txt|json))\b")
_CLIENT_TAGS = ("<task-notification>", "<local-command-", "<system-reminder>")


class Entry(NamedTuple):
    """One thing said or done. Older clients write several on one line, and those share an `id`."""

    id: str
    at: float | None
    agent: str  # Empty in the main thread.
    kind: str = ""
    text: str = ""
    call: str = ""  # The same for a call and its result.
    tool: str = ""  # Of a call.
    command: str = ""  # Of a call to the shell.

    def saved_names(self) -> list[str]:
        """The files of saved output that a result points to."""
        return _SAVED.findall(self.text) if self.kind == RESULT else []


def entries(file: BinaryIO) -> Iterator[tuple[list[Entry], int]]:
    """Each line's entries from the present position on, with the position from which to go on later."""
    for record, position in records(file):
        uuid = loose.text(record.get("uuid"))
        agent = loose.text(record.get("agentId")) or ("subagent" if record.get("isSidechain") else "")
        line = Entry(uuid, times.moment(record.get("timestamp")), agent)
        found = [entry for entry in _entries(record, line) if entry.text.strip()]
        yield [entry if uuid else entry._replace(id=_made_up_id(entry)) for entry in found], position


def records(file: BinaryIO) -> Iterator[tuple[Json, int]]:
    """Each whole record and the position after it. A torn last line is thus read again when it is whole.

    The client writes UTF-8. A copy that was saved as UTF-16 can be read only from position 0.
    """
    start = os.pread(file.fileno(), 2, 0)
    lines: Iterable[tuple[str, int]]
    if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"{\0", b"\0{"):
        lines = [(files.decode(file.read()), 0)]
    else:
        lines = ((files.decode(line), file.tell()) for line in files.lines(file, LONGEST_LINE))
    for text, position in lines:
        for line in text.split("\n"):
            if line and (record := loose.parse(line)):
                yield record, position


def saved_text(file: BinaryIO, name: str) -> Iterator[str]:
    """The text of a saved output, piece by piece. The client saves a result of several blocks as JSON."""
    if name.endswith(".json"):
        blocks = loose.parse(b'{"blocks": %b}' % file.read(LONGEST_LINE)).get("blocks")
        if text := _text(blocks):
            yield text
            return
        file.seek(0)
    yield from codecs.iterdecode(iter(lambda: file.read(_BLOCK), b""), "utf-8-sig", "replace")


def _made_up_id(entry: Entry) -> str:
    return hashlib.sha256(ascii(entry).encode()).hexdigest()[:32]


def _entries(record: Json, line: Entry) -> Iterator[Entry]:
    # Chosen by type, because bookkeeping lines repeat the conversation under the same keys.
    content = loose.obj(record.get("message")).get("content")
    attachment = loose.obj(record.get("attachment"))
    if record.get("type") == "assistant":
        yield line._replace(kind=THINKING, text=_text(loose.items(content), "thinking"))
        yield line._replace(kind=NOTICE if record.get("isApiErrorMessage") else REPLY, text=_text(content))
        yield from (_call(block, line) for block in _blocks(content, "tool_use"))
    elif record.get("type") == "user":
        for block in _blocks(content, "tool_result"):
            call = loose.text(block.get("tool_use_id"))
            yield line._replace(kind=RESULT, text=_text(block.get("content")), call=call)
        yield _user_turn(record, _text(content), line)
    elif attachment.get("type") == "queued_command":  # What arrived in the middle of a turn.
        yield _user_turn(attachment, _text(attachment.get("prompt")), line)


def _user_turn(record: Json, text: str, line: Entry) -> Entry:
    """Text in the user's role, much of which the client wrote."""
    if text.startswith("<bash-input>"):  # The user's own `!command`.
        command = text.removeprefix("<bash-input>").removesuffix("</bash-input>")
        return line._replace(kind=CALL, text=command, call="!", tool="Bash", command=command)
    if text.startswith("<bash-stdout>"):
        return line._replace(kind=RESULT, text=re.sub(r"</?bash-std(?:out|err)>", "\n", text), call="!")
    if record.get("isCompactSummary"):
        return line._replace(kind=SUMMARY, text=text)
    human = loose.obj(record.get("origin")).get("kind", "human") == "human"
    typed = human and not record.get("isMeta") and not text.startswith(_CLIENT_TAGS)
    return line._replace(kind=PROMPT if typed else NOTICE, text=text)


def _call(block: Json, line: Entry) -> Entry:
    tool, arguments = loose.text(block.get("name")), loose.obj(block.get("input"))
    return line._replace(
        kind=CALL,
        text=f"{tool} " + "\n".join(_arguments(arguments)),
        call=loose.text(block.get("id")),
        tool=tool,
        command=loose.text(arguments.get("command")),
    )


def _arguments(arguments: Json) -> Iterator[str]:
    """`name: value` for each value at any depth. JSON's escapes would glue an n to each line's first word."""
    pending = list(reversed(arguments.items()))
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list):
            pending += ((name, item) for item in reversed(value))
        else:
            yield f"{name}: {value}"


def _blocks(content: object, kind: str) -> list[Json]:
    return [block for block in loose.items(content) if loose.obj(block).get("type") == kind]


def _text(content: object, kind: str = "text") -> str:
    """A string, or the text in a list of blocks. Images and documents have none."""
    return loose.text(content) or "\n".join(loose.text(block.get(kind)) for block in _blocks(content, kind))
