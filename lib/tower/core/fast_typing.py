"""The names that the hot path takes from `typing` and `datetime`, without the cost.

To mypy they are the usual ones. At run time they skip two slow imports and the compiling of each field's
annotation, which together would take most of a hook's time budget.
"""

from __future__ import annotations

from collections import namedtuple

__all__ = ["Any", "BinaryIO", "NamedTuple", "Protocol", "datetime", "timezone"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import datetime, timezone
    from typing import Any, BinaryIO, NamedTuple, Protocol
else:
    try:
        from _datetime import datetime, timezone
    except ImportError:  # Only CPython has the compiled module.
        from datetime import datetime, timezone

    Any = BinaryIO = Protocol = object

    class _Record(type):
        def __new__(cls, name, bases, body):
            fields = body["__annotations__"]  # Needs `from __future__ import annotations`.
            defaults = [body.pop(field) for field in fields if field in body]
            return type(name, (namedtuple(name, fields, defaults=defaults),), {**body, "__slots__": ()})

    NamedTuple = type.__new__(_Record, "NamedTuple", (), {})
