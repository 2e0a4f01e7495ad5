"""The names that the hot path takes from `typing` and `datetime`, without the cost.

To mypy they are the usual ones. At run time they skip two slow imports and the compiling of each field's
annotation, which together would take most of a hook's time budget.

On the hot path, a closed set is a `Literal` from here, and `get_args` lists its members.
"""

from __future__ import annotations

from collections import namedtuple

__all__ = [
    "Any",
    "BinaryIO",
    "Final",
    "Generic",
    "Literal",
    "NamedTuple",
    "Protocol",
    "TypeVar",
    "assert_never",
    "datetime",
    "get_args",
    "timezone",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import datetime, timezone
    from typing import (
        Any,
        BinaryIO,
        Final,
        Generic,
        Literal,
        NamedTuple,
        NoReturn,
        Protocol,
        TypeVar,
        get_args,
    )
else:
    try:
        from _datetime import datetime, timezone
    except ImportError:  # Only CPython has the compiled module.
        from datetime import datetime, timezone

    Any = BinaryIO = Final = Protocol = object
    TypeVar = str
    get_args = tuple

    class Generic:
        def __class_getitem__(cls, parameters):
            return cls

    class Literal:
        def __class_getitem__(cls, members):
            return members if isinstance(members, tuple) else (members,)

    class _NamedTupleMeta(type):
        def __new__(cls, name, bases, body):
            fields = body["__annotations__"]  # Needs `from __future__ import annotations`.
            defaults = [body.pop(field) for field in fields if field in body]
            return type(name, (namedtuple(name, fields, defaults=defaults),), {**body, "__slots__": ()})

    NamedTuple = type.__new__(_NamedTupleMeta, "NamedTuple", (), {})


def assert_never(value: NoReturn) -> NoReturn:
    """End a `match` or a chain of `if`s over a closed set. mypy objects if a member can reach this call."""
    raise AssertionError(f"unhandled value: {value!r}")
