"""Dataclasses as JSON, by the types of their fields.

A record is read leniently, since its file may come from an earlier Tower or have been edited: a field that is
missing, or has the wrong type, reads as empty.
"""

from __future__ import annotations

import dataclasses
import functools
import types
from enum import Enum
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

from tower.core import times
from tower.core.json_fields import Json, as_count, as_list, as_number, as_object, as_str

Moment = Annotated[float, "Epoch seconds in memory, and ISO 8601 in a file."]

Record = TypeVar("Record")


def to_json(record: Any) -> Json:
    """Return the fields of a dataclass as JSON values."""
    record_type: type = type(record)
    fields = _field_types(record_type)
    return {name: _write(getattr(record, name), kind) for name, kind in fields.items()}


def from_json(record_type: type[Record], stored: Json) -> Record:
    """Return the dataclass that `stored` holds. Raise `ValueError` if a required enum has no such member."""
    fields = _field_types(record_type)  # type: ignore[arg-type]
    return record_type(**{name: _read(stored.get(name), kind) for name, kind in fields.items()})


@functools.cache
def _field_types(record_type: type) -> dict[str, Any]:
    hints = get_type_hints(record_type, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(record_type)}


def _write(value: Any, kind: Any) -> Any:
    if value is None:
        return None
    if Moment in (kind, *get_args(kind)):
        return times.iso(round(value, 3))
    if dataclasses.is_dataclass(value):
        return to_json(value)
    if isinstance(value, list):
        return [_write(member, Any) for member in value]
    if isinstance(value, dict):
        return {key: _write(member, Any) for key, member in value.items()}
    return value


def _read(value: object, kind: Any) -> Any:
    container = get_origin(kind)
    if container in (Union, types.UnionType):
        return _read_optional(value, get_args(kind)[0])
    if container is list:
        (member_type,) = get_args(kind)
        return [_read(member, member_type) for member in as_list(value)]
    if container is dict:
        _, member_type = get_args(kind)
        return {key: _read(member, member_type) for key, member in as_object(value).items()}
    if kind in _PLAIN_READERS:
        return _PLAIN_READERS[kind](value)
    if issubclass(kind, Enum):
        return kind(value)
    return from_json(kind, as_object(value))


def _read_optional(value: object, kind: Any) -> Any:
    if value is None:
        return None
    try:
        return _read(value, kind)
    except ValueError:
        return None


_PLAIN_READERS: dict[Any, Any] = {
    object: lambda value: value,  # What the values of a `Json` are at run time.
    Moment: lambda value: times.parse(value) or 0,
    bool: lambda value: value is True,
    float: lambda value: as_number(value) or 0,
    int: as_count,
    str: as_str,
}
