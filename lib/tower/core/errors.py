"""`TowerError`, the failure that Tower expects and explains, and the exit statuses of its commands."""

from __future__ import annotations


class Status:
    """Exit statuses. Any command can give the first three. The others are the loop's."""

    DONE = 0
    ERROR = 1
    USAGE = 2  # The command line is wrong, or the command cannot start.
    BLOCKED = 3  # The model needs the user.
    CAPPED = 4  # The run reached a limit that the user set, or was stopped.
    FAILING = 5  # Sessions keep failing, or make no progress.
    NO_SUBSCRIPTION = 6  # The run would be billed, or the client is not logged in.


class TowerError(Exception):
    """A failure that the user sees as a message, with no traceback.

    `message` names the cause, `hint` says what fixes it, and `status` is the command's exit status.
    """

    def __init__(self, message: str, *, hint: str | None = None, status: int = Status.ERROR) -> None:
        super().__init__(message)
        self.hint = hint
        self.status = status


def describe(error: Exception) -> str:
    """Return any error as a phrase for the user."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, (TowerError, OSError)):
        return str(error)
    return f"{type(error).__name__}: {error}"
