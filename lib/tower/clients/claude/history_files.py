"""Finding the files that hold a session's history: its transcript, its subagents' and its saved output."""

from __future__ import annotations

import functools
import glob
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from tower.clients.claude import history, home
from tower.core import json_fields, text
from tower.store import files

_LONGEST_FOLDER_NAME = 200  # Past this, the client cuts the name and adds a hash.
_OPENING = 200  # Lines within which a transcript says whose it is.
_OLD_SUBAGENT = "agent-"  # Older clients keep subagents' transcripts beside the sessions'.


class Source(NamedTuple):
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


def sources(transcript: str) -> list[Source]:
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
        *(Source(path, session) for path in (transcript, *agents)),
        *(Source(path, session, saved=True) for path in saved),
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
        values = (
            json_fields.text(record.get(field)) for record, _ in islice(history.records(file), _OPENING)
        )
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
