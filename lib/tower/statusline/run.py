"""The statusline: record what the client reports, then print a line, or with `--pass` hand the input on."""

from __future__ import annotations

import os
import sys
import time

from tower.clients.claude import compaction, home, seen_point, settings, statusline, transcript
from tower.clients.claude.statusline import StatuslineInput
from tower.core import merge, quota
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    Json,
    get_str,
    parse_object,
)
from tower.core.quota import Account, Reading
from tower.core.session_state import SessionState
from tower.project import root
from tower.statusline import line
from tower.store import faults, refusals, state, statusline_runs, stdio
from tower.store.config import Config

_MARGIN = 4  # The client indents the line.


class Known(NamedTuple):
    """What the line shows beside the client's own report."""

    readings: dict[str, Reading]
    point: int | None = None


def main() -> None:
    passing_on = "--pass" in sys.argv and not os.environ.get(statusline.ENTERED_AGAIN)
    boundary = faults.Boundary(shown=not passing_on)
    now = time.time()
    raw = b""
    status = statusline.read({}, now)
    with boundary.around("statusline"):
        raw = stdio.take()
        status = statusline.read(parse_object(stdio.checked(raw)), now)
        boundary.session = status.session or boundary.session
    known = Known({})
    with boundary.around("statusline"):
        known = _record(status, boundary, now)
    with boundary.around("statusline"):
        if passing_on:
            stdio.pass_on(raw)
        else:
            stdio.give(_line(status, known, boundary, now).encode("utf-8", "replace") + b"\n")
    stdio.leave()


def _record(status: StatuslineInput, boundary: faults.Boundary, now: float) -> Known:
    """Store the report. What cannot be stored is still judged as usual, for the line."""
    account = home.account()
    layers = settings.layers(status.folder)
    with boundary.around("statusline"):
        faults.note_run("statusline")
        statusline_runs.note(_command_in_force(layers), sys.argv[0])
    point = None
    with boundary.session_state(status.session, "", now) as (marks, _):
        readings = _record_figures(status, account, marks, boundary, now)
        with boundary.around("statusline"):
            point = _record_context(status, layers, marks)
        with boundary.around("statusline"):
            refusals.add_once(account, transcript.tail(status.transcript, main=True).refusal, marks, now)
    return Known(quota.for_model(readings, status.model_id), point)


def _record_figures(
    status: StatuslineInput, account: Account, marks: SessionState, boundary: faults.Boundary, now: float
) -> dict[str, Reading]:
    """Store the figures that are news, and return the account's readings."""
    before = marks.report
    report = merge.dated(before, status.report, now)

    def merge_into(current: state.State) -> dict[str, Reading]:
        current.accept(account, merge.news(current.readings(account), before, report, now), report.asked_at)
        return current.readings(account)

    with boundary.around("statusline"):
        with state.editing(now) as current:
            readings = merge_into(current)
        if status.session:
            marks.report = merge.remember(before, report)
        return readings
    return merge_into(state.load())


def _record_context(status: StatuslineInput, layers: list[Json], marks: SessionState) -> int | None:
    """Store the model and the context's size. Return the compaction point, if there is a size."""
    marks.model = status.model_id or marks.model
    usage = status.usage
    if usage is None:
        return None
    # A repeat keeps its old time, so that a compaction can outdate it.
    if not marks.usage or marks.usage._replace(at=0) != usage._replace(at=0):
        marks.usage = usage
    expected = compaction.point(usage, layers, os.environ)
    if status.context_percent is not None:
        marks.seen_point = seen_point.after_percentage(
            marks.seen_point, expected, usage, status.context_percent, os.environ
        )
    return seen_point.in_force(marks.seen_point, expected)


def _command_in_force(layers: list[Json]) -> str:
    entry: Json = next((layer["statusLine"] for layer in layers if "statusLine" in layer), {})
    return get_str(entry, "command")


def _line(status: StatuslineInput, known: Known, boundary: faults.Boundary, now: float) -> str:
    policy = Config(root.find(status.folder)).policy()
    tokens = status.usage.tokens if status.usage and known.point else None
    segments = [line.model(status.model), line.context(tokens, known.point or 1, policy)]
    readings = quota.current(known.readings, now)
    segments += [
        line.window(name, readings.get(name), policy, now) for name in quota.with_usual_windows(readings)
    ]
    if boundary.unlogged or boundary.news:
        segments.append(line.fault(boundary.unlogged or f"fault, see {faults.log_path()}"))
    columns = os.environ.get("COLUMNS", "")
    room = max(1, int(columns) - _MARGIN) if columns.isdecimal() and int(columns) else 200
    return line.render(segments, room, coloured=not os.environ.get("NO_COLOR"))
