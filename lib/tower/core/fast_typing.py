"""Cheap stand-ins for the names that the hot path needs from `typing` and `datetime`.

The hot path is all that the hooks and the statusline import. Importing those two modules, and compiling the
annotation of each `NamedTuple` field, would take most of a hook's time budget. So mypy sees the real names,
and at run time they are the stand-ins below.

On the hot path, a closed set is a `Literal` from here, and `get_args` lists its members.
"""

from __future__ import annotations

from operator import itemgetter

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
    "overload",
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
        overload,
    )
else:
    try:
        from _datetime import datetime, timezone
    except ImportError:  # Only CPython has the compiled module.
        from datetime import datetime, timezone

    Any = object
    BinaryIO = object
    Final = object
    Protocol = object
    TypeVar = str
    get_args = tuple  # A `Literal[...]` is already the tuple of its members.

    def overload(function):
        return function

    class Generic:
        def __class_getitem__(cls, parameters):
            return cls

    class Literal:
        def __class_getitem__(cls, members):
            return members if isinstance(members, tuple) else (members,)

    class _Record(tuple):
        """What `collections.namedtuple` makes, without the compiling that it does for each class."""

        __slots__ = ()

        def __new__(cls, *values, **named):
            missing = cls._fields[len(values) :]
            if len(values) > len(cls._fields) or not named.keys() <= set(missing):
                raise TypeError(f"{cls.__name__} has only the fields {cls._fields}")
            if missing:
                given = {**cls._field_defaults, **named}
                if not given.keys() >= set(missing):
                    raise TypeError(f"{cls.__name__} needs the fields {cls._fields}")
                values += tuple(given[field] for field in missing)
            return tuple.__new__(cls, values)

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            fields = ", ".join(f"{field}={value!r}" for field, value in self._asdict().items())
            return f"{type(self).__name__}({fields})"

        def _asdict(self):
            return dict(zip(self._fields, self))

        def _replace(self, **changes):
            return type(self)(**{**self._asdict(), **changes})

    class _NamedTupleMeta(type):
        """Turns a class statement into a subclass of `_Record`."""

        def __new__(cls, name, bases, body):
            fields = tuple(body["__annotations__"])  # Needs `from __future__ import annotations`.
            defaults = {field: body[field] for field in fields if field in body}
            getters = {field: property(itemgetter(index)) for index, field in enumerate(fields)}
            layout = {
                "__slots__": (),
                "__match_args__": fields,
                "_fields": fields,
                "_field_defaults": defaults,
            }
            return type(name, (_Record,), {**body, **getters, **layout})

    # Calling `type.__new__` skips the method above, which is meant for subclasses only.
    NamedTuple = type.__new__(_NamedTupleMeta, "NamedTuple", (), {})


def assert_never(value: NoReturn) -> NoReturn:
    """End a `match` or a chain of `if`s over a closed set. mypy objects if a member can reach this call."""
    raise AssertionError(f"unhandled value: {value!r}")
