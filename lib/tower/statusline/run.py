"""The statusline: record what the client reports, then print a line, or with `--pass` hand the input on."""

from __future__ import annotations

import os
import sys
import time

from tower.clients.claude import compaction, home, settings, statusline
from tower.clients.claude.statusline import Status
from tower.core import loose, merge, quota
from tower.project import root
from tower.statusline import line
from tower.store import faults, state, stdio
from tower.store.config import Config

_MARGIN = 4  # The client indents the line.


def main() -> None:
    boundary, now, raw = faults.Boundary(shown="--pass" not in sys.argv), time.time(), b""
    status = statusline.read({}, now)
    with boundary.around("statusline"):
        raw = stdio.take()
        status = statusline.read(loose.parse(stdio.checked(raw)), now)
        boundary.session = status.session or boundary.session
    current = None
    with boundary.around("statusline"):
        faults.note_run("statusline")
        current = _record(status, now)
    with boundary.around("statusline"):
        if "--pass" in sys.argv:
            stdio.pass_on(raw)
        else:
            stdio.give(_line(status, current, boundary, now).encode("utf-8", "replace") + b"\n")
    stdio.leave()


def _record(status: Status, now: float) -> state.State:
    with state.editing(now) as current:
        return _merge(status, current, now)


def _merge(status: Status, current: state.State, now: float) -> state.State:
    account, marks = home.account(), current.marks(status.session)
    current.believe(account, merge.news(current.readings(account), marks.report, status.report, now), now)
    if status.session:
        marks.report = merge.remember(marks.report, status.report)
        if status.usage and (not marks.usage or marks.usage._replace(at=0) != status.usage._replace(at=0)):
            marks.usage = status.usage  # A repeat keeps its old time, so a compaction can outdate it.
        current.keep(status.session, "", marks, now)
    return current


def _line(status: Status, current: state.State | None, boundary: faults.Boundary, now: float) -> str:
    segments = [line.model(status.model)]
    policy = Config(root.find(status.folder)).policy()
    with boundary.around("statusline"):
        usage = status.usage
        point = compaction.point(usage, settings.layers(status.folder), os.environ) if usage else 1
        segments.append(line.context(usage.tokens if usage else None, point, policy))
    with boundary.around("statusline"):  # If it could not be recorded, it is still judged as usual.
        current = current or _merge(status, state.load(), now)
    stored = current.readings(home.account()) if current else {}
    readings = quota.current(stored, now)
    segments += [line.window(name, readings.get(name), policy, now) for name in quota.WINDOWS]
    if boundary.unlogged or boundary.news:
        segments.append(line.fault(boundary.unlogged or f"fault, see {faults.log_path()}"))
    columns = os.environ.get("COLUMNS", "")
    room = max(1, int(columns) - _MARGIN) if columns.isdecimal() and int(columns) else 200
    return line.render(segments, room, coloured=not os.environ.get("NO_COLOR"))
