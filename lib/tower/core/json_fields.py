"""Reading JSON that someone else wrote: a value of the wrong type is a missing value."""

from __future__ import annotations

import json

from tower.core.fast_typing import Any

Json = dict[str, Any]


def parse(raw: bytes | str) -> Json:
    """The object in `raw`; empty if it is torn or holds anything else."""
    try:
        return obj(json.loads(raw))
    except (ValueError, RecursionError):
        return {}


def obj(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def number(value: object) -> float | None:
    """A finite number. Booleans and NaN are none."""
    if isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) < 1e18:
        return value
    return None


def count(value: object) -> int:
    return max(0, int(number(value) or 0))
