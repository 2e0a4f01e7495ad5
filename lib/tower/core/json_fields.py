"""Reading JSON that someone else wrote: a value of the wrong type is a missing value.

The `get_` functions read a field by its path: `get_str(payload, "workspace", "project_dir")`. The `as_`
functions convert a value that the caller already has. A missing value comes back empty (`""`, `[]`, `{}`, or
0 for a count), except that a missing number is None.
"""

from __future__ import annotations

import json

from tower.core.fast_typing import Any

Json = dict[str, Any]
_LARGEST_NUMBER = 1e18  # Comparing with it also rejects NaN and the infinities.


def parse_object(raw: bytes | str) -> Json:
    """Return the object in `raw`, or an empty one if `raw` is torn or holds anything else."""
    try:
        return as_object(json.loads(raw))
    except (ValueError, RecursionError):
        return {}


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_str(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_number(value: object) -> float | None:
    """Return a finite number, or None. A boolean is not a number."""
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return None
    return value if abs(value) < _LARGEST_NUMBER else None


def as_count(value: object) -> int:
    """Return a whole number from 0. Anything that is not a number counts as 0."""
    number = as_number(value)
    if number is None or number < 0:
        return 0
    return int(number)


def get_value(document: object, *path: str) -> object:
    """Return the value at the end of a path of keys, or None if the path leads nowhere."""
    value = document
    for key in path:
        value = as_object(value).get(key)
    return value


def get_object(document: object, *path: str) -> Json:
    return as_object(get_value(document, *path))


def get_list(document: object, *path: str) -> list[Any]:
    return as_list(get_value(document, *path))


def get_objects(document: object, *path: str) -> list[Json]:
    """Return the list at the path, with an empty object in place of each member that is not an object."""
    return [as_object(member) for member in get_list(document, *path)]


def get_str(document: object, *path: str) -> str:
    return as_str(get_value(document, *path))


def get_number(document: object, *path: str) -> float | None:
    return as_number(get_value(document, *path))


def get_count(document: object, *path: str) -> int:
    return as_count(get_value(document, *path))
