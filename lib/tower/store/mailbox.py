"""The folder through which the loop speaks to the hooks of its running session.

It holds a file for each message that waits for a hook to collect it, and a marker once the session has been
asked to end. The loop empties it before each session.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress

from tower.store import files, paths

_MESSAGE_SUFFIX = ".message"
_ENDING_MARKER = "ending"


def empty(folder: str) -> None:
    for name in os.listdir(paths.make_private_dir(folder)):
        os.unlink(os.path.join(folder, name))


def post(folder: str, message: str) -> str:
    """Leave a message, and return its path."""
    path = os.path.join(folder, f"{time.time_ns()}{_MESSAGE_SUFFIX}")
    files.replace(path, message.encode("utf-8", "replace"), durable=False)
    return path


def was_collected(path: str) -> bool:
    return not os.path.exists(path)


def collect(folder: str) -> list[str]:
    """Return the waiting messages, oldest first. Of hooks that run at once, only one gets each message."""
    messages = []
    for name in sorted(os.listdir(folder)):
        if name.endswith(_MESSAGE_SUFFIX):
            path = os.path.join(folder, name)
            message = files.read_text(path) or ""
            with suppress(FileNotFoundError):
                os.unlink(path)  # This succeeds for one hook alone.
                messages.append(message)
    return messages


def mark_ending(folder: str) -> None:
    files.replace(os.path.join(folder, _ENDING_MARKER), b"", durable=False)


def is_ending(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, _ENDING_MARKER))
