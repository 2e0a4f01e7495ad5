"""The one kind of error that is shown to a person as a message and not as a traceback."""

from __future__ import annotations


class TowerError(Exception):
    """`message` names the cause, `hint` says what fixes it, and `status` is the command's exit status."""

    def __init__(self, message: str, *, hint: str | None = None, status: int = 1) -> None:
        super().__init__(message)
        self.hint = hint
        self.status = status
