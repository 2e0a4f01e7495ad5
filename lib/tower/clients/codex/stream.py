"""`codex exec --json` as events. It has no quota and no context, so the rollout is followed too."""

from __future__ import annotations

import glob
import os
import re
import time
from collections.abc import Callable, Iterator

from tower.clients.codex import home, limit_message, rollout
from tower.core import events, text
from tower.core.events import Event
from tower.core.json_fields import (
    Json,
    get_list,
    get_object,
    get_str,
    parse_object,
)
from tower.core.quota import Figure
from tower.store import files

_WALL = re.compile(r"You.ve hit your usage limit|Your workspace is out of credits|Quota exceeded")
_LOGIN = re.compile(r"\b401\b|[Uu]nauthorized|(?:log|sign) in again")
_PASSING = re.compile(
    r"\b(?:408|429|5\d\d)\b|disconnected|error sending request|[Cc]onnection|timed out|high demand|capacity"
)


class CodexStream:
    def __init__(self, point: Callable[[int | None], int], model_was_chosen: bool) -> None:
        self._point, self._model_was_chosen = point, model_was_chosen
        self._thread = self._path = ""
        self._position = 0
        self._figures: dict[str, Figure] = {}
        self._pool: str | None = None

    def take(self, line: bytes) -> Iterator[Event]:
        record = parse_object(line)
        kind, item = record.get("type"), get_object(record, "item")
        yield from self.poll()
        if kind == "thread.started":
            self._thread = get_str(record, "thread_id")
        elif kind == "error":  # Not final: "Reconnecting...", or the echo of a failure that follows.
            yield events.Retrying()
        elif kind == "turn.completed":
            yield events.Finished()
        elif kind == "turn.failed":
            yield from self._failure(get_str(record.get("error"), "message"))
        elif item and item.get("type") != "error":
            yield _item(item, started=kind == "item.started")

    def poll(self) -> Iterator[Event]:
        self._path = self._path or self._find()
        if not os.path.isfile(self._path) or os.path.getsize(self._path) <= self._position:
            return
        with files.open_regular(self._path) as file:
            file.seek(self._position)
            for line in files.lines(file):
                if not line.endswith(b"\n"):
                    break
                self._position = file.tell()
                if record := rollout.parse(line):
                    yield from self._recorded(record)
                elif b'"compacted"' in line[:200] and parse_object(line).get("type") == "compacted":
                    yield events.Compacted()

    def _find(self) -> str:
        """It is filed under the day on which it was made, which may have just ended."""
        if not self._thread:
            return ""
        sessions, name = home.rollout_folders(home.config_dir())[0], f"*{glob.escape(self._thread)}*.jsonl"
        days = (time.strftime("%Y/%m/%d", time.localtime(time.time() - ago)) for ago in (0, 3600))
        return next(
            (it for day in days for it in glob.glob(os.path.join(glob.escape(sessions), day, name))), ""
        )

    def _recorded(self, record: rollout.UsageRecord) -> Iterator[Event]:
        """A reply is recorded once its tools have returned."""
        if record.refusal:
            yield self._refusal(record.refusal, record.at)
            return
        if record.context_tokens:
            yield events.Replied(record.context_tokens, self._point(record.context_window))
        if figures := record.figures | record.other_figures:
            self._figures, self._pool = figures, record.pool
        if record.figures and record.pool is None:
            yield events.Measured(record.figures)
        if any(figure.percent >= 100 for figure in figures.values()):  # The next request would spend credits.
            yield events.Overdrawn(self._refusal("", record.at))
        if record.context_tokens:
            yield events.Returned()

    def _failure(self, message: str) -> Iterator[Event]:
        if _WALL.match(message):
            yield self._refusal(message, time.time())
        fault = (
            events.LOGIN
            if _LOGIN.search(message)
            else events.PASSING
            if _PASSING.search(message)
            else events.OTHER
        )
        yield events.Finished(fault, message)

    def _refusal(self, message: str, at: float) -> events.Refused:
        """The reset comes from the exhausted window, else from the message."""
        said = limit_message.read(message, at)
        spent = [
            (it.resets_at, name) for name, it in self._figures.items() if it.percent >= 100 and it.resets_at
        ]
        resets_at, limit = max(spent) if spent else (said.resets_at, "usage")
        model = said.model or (self._pool if spent else None)
        return events.Refused(model or limit, resets_at, model, bool(model) and not self._model_was_chosen)


def _item(item: Json, started: bool) -> Event:
    kind = get_str(item, "type")
    if kind == "agent_message":
        return events.Said(get_str(item, "text"))
    if kind == "command_execution" and started:
        return events.Called("Shell", text.one_line(re.sub(r"^\S+ -l?c ", "", get_str(item, "command")), 120))
    if kind == "file_change" and not started:
        changed = (get_str(it, "path") for it in get_list(item, "changes"))
        return events.Called("Edit", text.one_line(" ".join(changed), 120))
    return events.Called(kind, text.one_line(get_str(item, "tool"), 120)) if started else Event()
