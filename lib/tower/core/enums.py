"""The base of closed sets whose members are stored or printed. It is too slow to import on the hot path."""

from __future__ import annotations

from enum import Enum


class StrEnum(str, Enum):
    """An enum whose members print as their values. Python has its own only from 3.11."""

    def __str__(self) -> str:
        return str(self.value)
