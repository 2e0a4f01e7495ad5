"""Each window's past, for the page's charts: two files of bounded size in the data folder."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from tower.core import json_fields, times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    get_number,
    get_str,
    parse_object,
)
from tower.core.quota import Account
from tower.store import files, paths

VERSION = 1
_ROTATE_AT = 2**19  # About 3,500 steps.


class Step(NamedTuple):
    at: float
    account: Account
    window: str
    percent: float
    pool: str | None = None


def _path() -> str:
    return os.path.join(paths.data_dir(), "history.jsonl")


def add(steps: list[Step]) -> None:
    if not steps:
        return
    paths.private(paths.data_dir())
    if files.append(_path(), "\n".join(json.dumps(_record(step)) for step in steps)) > _ROTATE_AT:
        with suppress(FileNotFoundError):  # Another writer rotated it first.
            os.replace(_path(), _path() + ".1")


def _record(step: Step) -> json_fields.Json:
    return {
        "version": VERSION,
        "at": times.iso(step.at),
        "provider": step.account.provider,
        "account": step.account.name,
        "pool": step.pool,
        "window": step.window,
        "used_percent": step.percent,
    }


def read() -> list[Step]:
    """Every step that is kept, in the order of writing."""
    steps = []
    for path in (_path() + ".1", _path()):
        for record in map(parse_object, (files.read_bytes(path) or b"").splitlines()):
            at, percent = times.moment(record.get("at")), get_number(record, "used_percent")
            if at and percent is not None:
                account = Account(get_str(record, "provider"), get_str(record, "account"))
                pool = get_str(record, "pool") or None
                steps.append(Step(at, account, get_str(record, "window"), percent, pool))
    return steps
