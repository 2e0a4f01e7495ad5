"""The one kind of error that is shown to a person as a message and not as a traceback."""

from __future__ import annotations


class Status:
    """Exit statuses. Beyond the first three, they are the loop's."""

    DONE, ERROR, USAGE = 0, 1, 2
    BLOCKED, CAPPED, FAILING = 3, 4, 5
    NO_SUBSCRIPTION = 6  # It would be billed, or is not logged in.


class TowerError(Exception):
    """`message` names the cause, `hint` says what fixes it, and `status` is the command's exit status."""

    def __init__(self, message: str, *, hint: str | None = None, status: int = Status.ERROR) -> None:
        super().__init__(message)
        self.hint = hint
        self.status = status


def describe(error: Exception) -> str:
    """Return any error as a phrase for a person."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, (TowerError, OSError)):
        return str(error)
    return f"{type(error).__name__}: {error}"
