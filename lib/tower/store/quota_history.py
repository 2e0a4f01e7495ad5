"""`history.jsonl`: how each window's use has changed, for the charts on the monitor's page.

When the file is full it becomes `history.jsonl.1`, so the history has a bounded size.
"""

from __future__ import annotations

import json
import os

from tower.core import times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import Json, get_number, get_str, parse_object
from tower.core.quota import Account
from tower.store import files, paths

VERSION = 1
_ROTATE_AT_BYTES = 512 * 1024  # About 3,500 steps.


class Step(NamedTuple):
    """One point of a chart."""

    at: float
    account: Account
    window: str  # Without its pool.
    percent: float
    pool: str | None = None


def add(steps: list[Step]) -> None:
    if not steps:
        return
    paths.make_private_dir(paths.data_dir())
    lines = [json.dumps(_to_json(step)) for step in steps]
    size = files.append(_path(), "\n".join(lines))
    if size > _ROTATE_AT_BYTES:
        files.rotate(_path())


def read() -> list[Step]:
    """Return every stored step, in the order of writing."""
    steps = []
    for path in (files.rotated_path(_path()), _path()):
        raw = files.read_bytes(path) or b""
        for line in raw.splitlines():
            step = _from_json(parse_object(line))
            if step is not None:
                steps.append(step)
    return steps


def _path() -> str:
    return os.path.join(paths.data_dir(), "history.jsonl")


def _to_json(step: Step) -> Json:
    return {
        "version": VERSION,
        "at": times.iso(step.at),
        "provider": step.account.provider,
        "account": step.account.name,
        "pool": step.pool,
        "window": step.window,
        "used_percent": step.percent,
    }


def _from_json(fields: Json) -> Step | None:
    at = times.parse(fields.get("at"))
    percent = get_number(fields, "used_percent")
    if at is None or percent is None:
        return None
    return Step(
        at=at,
        account=Account(provider=get_str(fields, "provider"), name=get_str(fields, "account")),
        window=get_str(fields, "window"),
        percent=percent,
        pool=get_str(fields, "pool") or None,
    )
