"""The journal: one line of JSON for everything that happens in a run. docs/formats.md lists the fields."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from tower.core import times
from tower.core.json_fields import (
    Json,
    get_str,
    parse_object,
)
from tower.store import files

VERSION = 1

RUN_STARTED, RUN_ENDED = "run_started", "run_ended"
SESSION_STARTED, SESSION_ENDED = "session_started", "session_ended"
WAIT_STARTED, WAIT_ENDED = "wait_started", "wait_ended"
TOOL, CONTEXT, READING, REFUSED, WINDING_DOWN = "tool", "context", "reading", "refused", "winding_down"
CHECKED, COMMITTED, REMARK = "checked", "committed", "remark"


class JournalEntry(NamedTuple):
    at: float
    event: str
    facts: Json


def add(path: str, entry: JournalEntry) -> None:
    line = {"version": VERSION, "at": times.iso(round(entry.at, 3)), "event": entry.event, **entry.facts}
    files.append(path, json.dumps(line, ensure_ascii=False))


def read(path: str) -> Iterator[JournalEntry]:
    """Every entry that is whole."""
    if not os.path.exists(path):
        return
    with files.open_regular(path) as file:
        for facts in map(parse_object, files.lines(file)):
            if at := times.moment(facts.get("at")):
                yield JournalEntry(at, get_str(facts, "event"), facts)
