"""Reading what was said and done in a session. `history_files` finds the files that are read here."""

from __future__ import annotations

import codecs
import functools
import glob
import hashlib
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import BinaryIO, NamedTuple

from tower.clients.claude import home
from tower.core import text, times
from tower.core.json_fields import (
    Json,
    as_list,
    get_object,
    get_str,
    parse_object,
)
from tower.store import files

PROMPT, REPLY, THINKING = "prompt", "reply", "thinking"
CALL, RESULT = "call", "result"
SUMMARY, NOTICE = "summary", "notice"

LONGEST_LINE = 128 * 2**20
_BLOCK = 2**20
_UTF_16_STARTS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"{\0", b"\0{")
_SAVED = re.compile(r"tool-results/([\w.-]+\.(?:txt|json))\b")
_CLIENT_TAGS = ("<task-notification>", "<local-command-", "<system-reminder>", "<ide_")


class HistoryEntry(NamedTuple):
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
    entries: list[HistoryEntry]


_BOOKKEEPING = Line("", None, "", [])


def lines(file: BinaryIO) -> Iterator[tuple[Line, int]]:
    """For each of `records`, what it adds to the conversation, if anything, and the position after it."""
    for record, position in records(file):
        entries = [entry for entry in entries_in(record) if entry.text and not entry.text.isspace()]
        if not entries:
            yield _BOOKKEEPING, position
            continue
        uuid = get_str(record, "uuid") or hashlib.sha256(ascii(record).encode()).hexdigest()[:32]
        agent = get_str(record, "agentId") or ("subagent" if record.get("isSidechain") else "")
        yield Line(uuid, times.moment(record.get("timestamp")), agent, entries), position


def records(file: BinaryIO) -> Iterator[tuple[Json, int]]:
    """Each whole record and the position after it. A torn last line is thus read again when it is whole.

    The client writes UTF-8. A copy that was saved as UTF-16 can be read only from position 0.
    """
    if os.pread(file.fileno(), 2, 0) in _UTF_16_STARTS:
        yield from ((record, 0) for record in _resaved(file.read()))
        return
    for raw in files.lines(file, LONGEST_LINE):
        record = parse_object(raw)
        for found in [record] if record else _resaved(raw):
            yield found, file.tell()


def _resaved(raw: bytes) -> Iterator[Json]:
    """The records in text that an editor gave another encoding or other line ends."""
    return filter(None, map(parse_object, files.decode(raw).split("\n")))


def saved_text(file: BinaryIO, name: str) -> Iterator[str]:
    """The text of a saved output, piece by piece. The client saves a result of several blocks as JSON."""
    if name.endswith(".json"):
        blocks = parse_object(b'{"blocks": %b}' % file.read(LONGEST_LINE)).get("blocks")
        if text := _text(blocks):
            yield text
            return
        file.seek(0)
    yield from codecs.iterdecode(iter(lambda: file.read(_BLOCK), b""), "utf-8-sig", "replace")


def entries_in(record: Json) -> Iterator[HistoryEntry]:
    # Chosen by type, because bookkeeping lines repeat the conversation under the same keys.
    kind, content = record.get("type"), get_object(record, "message").get("content")
    if kind == "assistant":
        yield HistoryEntry(THINKING, _text(as_list(content), "thinking"))
        yield HistoryEntry(NOTICE if record.get("isApiErrorMessage") else REPLY, _text(content))
        yield from map(_call, _blocks(content, "tool_use"))
    elif kind == "user":
        for block in _blocks(content, "tool_result"):
            yield HistoryEntry(RESULT, _text(block.get("content")), call=get_str(block, "tool_use_id"))
        texts = [content] if isinstance(content, str) else [_text([it]) for it in _blocks(content, "text")]
        for clients_own in (True, False):  # An editor sends its selection beside what was typed.
            if text := "\n".join(it for it in texts if it.startswith(_CLIENT_TAGS) == clients_own):
                yield _user_turn(record, text)
    elif (attachment := get_object(record, "attachment")).get("type") == "queued_command":
        yield _user_turn(attachment, _text(attachment.get("prompt")))  # It came in the middle of a turn.


def _user_turn(record: Json, text: str) -> HistoryEntry:
    """Text in the user's role, much of which the client wrote."""
    if text.startswith("<bash-input>"):  # The user's own `!command`.
        command = text.removeprefix("<bash-input>").removesuffix("</bash-input>")
        return HistoryEntry(CALL, command, call="!", tool="Bash", command=command)
    if text.startswith("<bash-stdout>"):
        return HistoryEntry(RESULT, re.sub(r"</?bash-std(?:out|err)>", "\n", text).strip(), call="!")
    if record.get("isCompactSummary"):
        return HistoryEntry(SUMMARY, text)
    human = get_object(record, "origin").get("kind", "human") == "human"
    typed = human and not record.get("isMeta") and not text.startswith(_CLIENT_TAGS)
    return HistoryEntry(PROMPT if typed else NOTICE, text)


def _call(block: Json) -> HistoryEntry:
    tool, arguments = get_str(block, "name"), get_object(block, "input")
    text = f"{tool} " + "\n".join(_arguments(arguments))
    return HistoryEntry(CALL, text, get_str(block, "id"), tool, get_str(arguments, "command"))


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
    return [block for block in as_list(content) if isinstance(block, dict) and block.get("type") == kind]


def _text(content: object, kind: str = "text") -> str:
    """A string, or the text in a list of blocks. Images and documents have none."""
    if isinstance(content, str):
        return content
    return "\n".join([get_str(block, kind) for block in _blocks(content, kind)])


_LONGEST_FOLDER_NAME = 200  # Past this, the client cuts the name and adds a hash.
_OPENING = 200  # Lines within which a transcript says whose it is.
_OLD_SUBAGENT = "agent-"  # Older clients keep subagents' transcripts beside the sessions'.


class HistoryFile(NamedTuple):
    path: str
    session: str
    saved: bool = False  # A tool's output and not a transcript.


def current_session(env: Mapping[str, str]) -> str:
    """The session whose shell this is, if any."""
    return env.get("CLAUDE_CODE_SESSION_ID", "").strip()


def transcripts_of(session: str) -> list[str]:
    folders = _listing(_projects())
    return [path for folder in folders if os.path.isfile(path := os.path.join(folder, f"{session}.jsonl"))]


def transcripts_near(folder: str) -> Iterator[str]:
    """Those of sessions that may have started in or under `folder`; only `started_in` can tell.

    The client's names for `a/b`, `a-b` and `a.b` are the same.
    """
    for candidate in _listing(_projects()):
        if os.path.basename(candidate).startswith(_names_for(folder)):
            yield from (path for path in _listing(candidate) if path.endswith(".jsonl"))


def started_in(transcript: str, guess: str = "") -> str:
    """The session's first working folder; empty if that is not known.

    People who move a project rename its transcripts' folder too. Then, or if the transcript does not
    say, the answer is `guess`, provided that the transcript is filed under that name.
    """
    filed_as = os.path.basename(os.path.dirname(transcript))[:_LONGEST_FOLDER_NAME]
    recorded = _first(transcript, "cwd")
    return next((folder for folder in (recorded, guess) if filed_as in _names_for(folder)), recorded)


def is_transcript(path: str) -> bool:
    """Whether the file has a record, or could still get one: it is empty, or its only line is torn."""
    opening = files.read_text(path, 2**16) or ""
    unfinished = not opening.strip() or (opening.startswith("{") and "\n" not in opening)
    return unfinished or bool(_first(path, "type"))


def sources(transcript: str) -> list[HistoryFile]:
    """The transcript, and all that is kept in its session's folder."""
    session = _session(transcript)
    subagents = os.path.join(home.session_folder(transcript), "subagents")
    agents = sorted(
        os.path.join(folder, name)
        for folder, _, names in os.walk(subagents)
        for name in names
        if name.endswith(".jsonl")
    )
    saved = [path for path in _listing(home.tool_results(transcript)) if path.endswith((".txt", ".json"))]
    return [
        *(HistoryFile(path, session) for path in (transcript, *agents)),
        *(HistoryFile(path, session, saved=True) for path in saved),
    ]


def old_subagents(transcript: str) -> list[str]:
    """The transcripts of this session's subagents that lie beside it."""
    pattern = os.path.join(glob.escape(os.path.dirname(transcript)), f"{_OLD_SUBAGENT}*.jsonl")
    readable = (path for path in sorted(glob.glob(pattern)) if os.access(path, os.R_OK))
    session = _stem(transcript)
    return [path for path in readable if path != transcript and _session(path) == session]


def _session(transcript: str) -> str:
    stem = _stem(transcript)
    return (stem.startswith(_OLD_SUBAGENT) and _first(transcript, "sessionId")) or stem


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _first(transcript: str, field: str) -> str:
    with files.open_regular(transcript) as file:
        values = (get_str(record, field) for record, _ in islice(records(file), _OPENING))
        return next(filter(None, values), "")


def _projects() -> str:
    return os.path.join(home.config_dir(), "projects")


@functools.cache
def _names_for(folder: str) -> tuple[str, ...]:
    """What the client may call the folder of transcripts for this working folder."""
    forms = {folder, unicodedata.normalize("NFC", folder)}
    names = (re.sub("[^a-zA-Z0-9]", lambda other: "-" * text.units(other[0]), form) for form in forms)
    return tuple(name[:_LONGEST_FOLDER_NAME] for name in names)


def _listing(folder: str) -> list[str]:
    return sorted(os.path.join(folder, name) for name in os.listdir(folder)) if os.path.isdir(folder) else []
