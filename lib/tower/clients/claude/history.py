"""Reading what was said and done in a session. `history_files` finds the files that are read here."""

from __future__ import annotations

import codecs
import hashlib
import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from tower.core import json_fields, times
from tower.core.json_fields import Json
from tower.store import files

PROMPT, REPLY, THINKING = "prompt", "reply", "thinking"
CALL, RESULT = "call", "result"
SUMMARY, NOTICE = "summary", "notice"

LONGEST_LINE = 128 * 2**20
_BLOCK = 2**20
_UTF_16_STARTS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"{\0", b"\0{")
_SAVED = re.compile(r"tool-results/([\w.-]+\.(?:txt|json))\b")
_CLIENT_TAGS = ("<task-notification>", "<local-command-", "<system-reminder>", "<ide_")


class Entry(NamedTuple):
    """One thing said or done."""

    kind: str
    text: str
    call: str = ""  # The same for a call and its result.
    tool: str = ""  # Of a call.
    command: str = ""  # Of a call to the shell.

    def saved_names(self) -> list[str]:
        """The files of saved output that a result points to."""
        return _SAVED.findall(self.text) if self.kind == RESULT else []


class Line(NamedTuple):
    """A record of the conversation. Older clients put several entries in one."""

    id: str
    at: float | None
    agent: str  # Empty in the main thread.
    entries: list[Entry]


_BOOKKEEPING = Line("", None, "", [])


def lines(file: BinaryIO) -> Iterator[tuple[Line, int]]:
    """For each of `records`, what it adds to the conversation, if anything, and the position after it."""
    for record, position in records(file):
        entries = [entry for entry in entries_in(record) if entry.text and not entry.text.isspace()]
        if not entries:
            yield _BOOKKEEPING, position
            continue
        uuid = json_fields.text(record.get("uuid")) or hashlib.sha256(ascii(record).encode()).hexdigest()[:32]
        agent = json_fields.text(record.get("agentId")) or ("subagent" if record.get("isSidechain") else "")
        yield Line(uuid, times.moment(record.get("timestamp")), agent, entries), position


def records(file: BinaryIO) -> Iterator[tuple[Json, int]]:
    """Each whole record and the position after it. A torn last line is thus read again when it is whole.

    The client writes UTF-8. A copy that was saved as UTF-16 can be read only from position 0.
    """
    if os.pread(file.fileno(), 2, 0) in _UTF_16_STARTS:
        yield from ((record, 0) for record in _resaved(file.read()))
        return
    for raw in files.lines(file, LONGEST_LINE):
        record = json_fields.parse(raw)
        for found in [record] if record else _resaved(raw):
            yield found, file.tell()


def _resaved(raw: bytes) -> Iterator[Json]:
    """The records in text that an editor gave another encoding or other line ends."""
    return filter(None, map(json_fields.parse, files.decode(raw).split("\n")))


def saved_text(file: BinaryIO, name: str) -> Iterator[str]:
    """The text of a saved output, piece by piece. The client saves a result of several blocks as JSON."""
    if name.endswith(".json"):
        blocks = json_fields.parse(b'{"blocks": %b}' % file.read(LONGEST_LINE)).get("blocks")
        if text := _text(blocks):
            yield text
            return
        file.seek(0)
    yield from codecs.iterdecode(iter(lambda: file.read(_BLOCK), b""), "utf-8-sig", "replace")


def entries_in(record: Json) -> Iterator[Entry]:
    # Chosen by type, because bookkeeping lines repeat the conversation under the same keys.
    kind, content = record.get("type"), json_fields.obj(record.get("message")).get("content")
    if kind == "assistant":
        yield Entry(THINKING, _text(json_fields.items(content), "thinking"))
        yield Entry(NOTICE if record.get("isApiErrorMessage") else REPLY, _text(content))
        yield from map(_call, _blocks(content, "tool_use"))
    elif kind == "user":
        for block in _blocks(content, "tool_result"):
            yield Entry(RESULT, _text(block.get("content")), call=json_fields.text(block.get("tool_use_id")))
        texts = [content] if isinstance(content, str) else [_text([it]) for it in _blocks(content, "text")]
        for clients_own in (True, False):  # An editor sends its selection beside what was typed.
            if text := "\n".join(it for it in texts if it.startswith(_CLIENT_TAGS) == clients_own):
                yield _user_turn(record, text)
    elif (attachment := json_fields.obj(record.get("attachment"))).get("type") == "queued_command":
        yield _user_turn(attachment, _text(attachment.get("prompt")))  # It came in the middle of a turn.


def _user_turn(record: Json, text: str) -> Entry:
    """Text in the user's role, much of which the client wrote."""
    if text.startswith("<bash-input>"):  # The user's own `!command`.
        command = text.removeprefix("<bash-input>").removesuffix("</bash-input>")
        return Entry(CALL, command, call="!", tool="Bash", command=command)
    if text.startswith("<bash-stdout>"):
        return Entry(RESULT, re.sub(r"</?bash-std(?:out|err)>", "\n", text).strip(), call="!")
    if record.get("isCompactSummary"):
        return Entry(SUMMARY, text)
    human = json_fields.obj(record.get("origin")).get("kind", "human") == "human"
    typed = human and not record.get("isMeta") and not text.startswith(_CLIENT_TAGS)
    return Entry(PROMPT if typed else NOTICE, text)


def _call(block: Json) -> Entry:
    tool, arguments = json_fields.text(block.get("name")), json_fields.obj(block.get("input"))
    text = f"{tool} " + "\n".join(_arguments(arguments))
    return Entry(
        CALL, text, json_fields.text(block.get("id")), tool, json_fields.text(arguments.get("command"))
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
    return [
        block for block in json_fields.items(content) if isinstance(block, dict) and block.get("type") == kind
    ]


def _text(content: object, kind: str = "text") -> str:
    """A string, or the text in a list of blocks. Images and documents have none."""
    if isinstance(content, str):
        return content
    return "\n".join([json_fields.text(block.get(kind)) for block in _blocks(content, kind)])
