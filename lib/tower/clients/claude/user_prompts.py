"""Picking out of a transcript what the person typed, and nothing that only stands in the user's role."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tower.clients.claude import history
from tower.clients.hook_protocol import Past
from tower.core import json_fields, text
from tower.core.json_fields import (
    as_str,
    get_object,
    get_str,
    parse_object,
)
from tower.store import files

_NOT_TYPED = ("[Request interrupted", "Stop hook feedback")
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.S)
_PROMPTING = ("/plan ", "/goal ", "/compact ")  # The built-in commands whose arguments are for the model.
_READ_ONLY = ("Read", "Grep", "Glob")
_ASKING = "AskUserQuestion"
_BOOKKEEPING = b'{"type":"api-'  # These repeat the conversation, and are most of a transcript's bulk.


class _Branches:
    """/rewind leaves a prompt and its answer in the file, and gives the next prompt the same parent."""

    def __init__(self) -> None:
        self._answered: dict[str, str] = {}
        self._last, self._child = ("", ""), b""

    def notice(self, line: bytes) -> None:
        if self._child and self._child in line:
            self._answered[self._last[0]], self._child = self._last[1], b""

    def add(self, prompt: json_fields.Json) -> tuple[str, bool]:
        parent, own = get_str(prompt, "parentUuid"), get_str(prompt, "uuid")
        if parent and own:
            self._last, self._child = (parent, own), f'"parentUuid":"{own}"'.encode("utf-8", "replace")
        return parent, self._answered.get(parent, own) != own


def past(transcript: str, mentioning: str) -> Iterator[Past]:
    mention, asked, branches = mentioning.encode(), set[str](), _Branches()
    for line in files.skim(transcript):
        if line.startswith(_BOOKKEEPING):
            continue
        branches.notice(line)
        record = parse_object(line) if _may_matter(line, mention, bool(asked)) else {}
        if not record or record.get("isSidechain"):
            continue
        for entry in history.entries_in(record):
            if entry.kind == history.PROMPT:
                yield Past(_prompt(entry.text), True, *branches.add(record))
            elif entry.kind == history.RESULT:
                yield from map(Past, _answers(record) if entry.call in asked else ())
                yield Past(get_str(record, "userFeedback"))  # Typed in refusing a tool.
            elif entry.tool == _ASKING:
                asked.add(entry.call)
            elif entry.kind == history.CALL and entry.tool not in _READ_ONLY and mentioning in entry.text:
                yield Past(entry.text, typed=False)


def _may_matter(line: bytes, mention: bytes, has_asked: bool) -> bool:
    """Parsing every line of a long session would take seconds."""
    if b'"tool_result"' in line:
        return b'"userFeedback"' in line or (has_asked and b'"answers"' in line)
    if b'"tool_use"' in line:
        return mention in line or _ASKING.encode() in line
    return b'"user"' in line or b'"queued_command"' in line


def _prompt(words: str) -> str:
    """A command of the user's own opens with its message, and a built-in one with its name."""
    if not words.startswith("<command-"):
        return "" if words.startswith(_NOT_TYPED) else words
    command = " ".join(_COMMAND.findall(words)).strip()
    return command if words.startswith("<command-message>") or command.startswith(_PROMPTING) else ""


def _answers(record: json_fields.Json) -> list[str]:
    given = get_object(record.get("toolUseResult"), "answers")
    return [f'(to your question "{text.one_line(it, 150)}") {as_str(answer)}' for it, answer in given.items()]
