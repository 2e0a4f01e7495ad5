"""The route by which the loop reaches a running session.

Every message to a session takes this one route: it waits, and reaches the model once, with its next tool
result. A client's agent supplies the route in its `Launch`. `Route` itself is for a client that reads a
prompt and nothing more. The loop still ends such a session when it has to, but cannot tell it first.

A route does no I/O on the client's pipes. It queues bytes, and the loop writes them.
"""

from __future__ import annotations

from typing import NamedTuple

from tower.store import mailbox


class SubagentOrders(NamedTuple):
    """What the route says about subagents once the session is winding down."""

    to_running: str  # For each one that is running.
    refusal: str  # For a model that tries to start another.


class Route:
    replies_before_delivery = 0  # How many replies can pass between `send` and the model's reading it.

    def __init__(self) -> None:
        self.is_input_closed = False
        self._input = bytearray()

    def start(self, prompt: str) -> None:
        """Give the client its prompt."""
        self._input += prompt.encode("utf-8", "replace")
        self.close()

    def send(self, message: str) -> None:
        """Have a message reach the main thread with its next tool result."""

    def has_delivered(self, message: str) -> bool:
        """Return whether a message that was sent has reached the model."""
        return False

    def wake(self) -> None:
        """Start a turn with the messages that are waiting, if any are. The model has ended its own."""

    def restrain_subagents(self, orders: SubagentOrders) -> None:
        """From now on, refuse new subagents and give the running ones their orders."""

    def stop_subagents(self) -> None:
        """End each subagent that has had its orders, before its next request."""

    def close(self) -> None:
        """Tell the client that nothing more will come, so that it exits."""
        self.is_input_closed = True

    def take_input(self) -> bytes:
        """Return what has been queued for the client's standard input since the last call."""
        queued = bytes(self._input)
        self._input.clear()
        return queued


class MailboxRoute(Route):
    """For a client whose input is closed once it runs. Tower's hooks collect the messages, if they run."""

    replies_before_delivery = 1  # The loop learns of a reply only after its hooks have run.

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = folder
        self._paths: dict[str, str] = {}

    def send(self, message: str) -> None:
        self._paths[message] = mailbox.post(self._folder, message)

    def has_delivered(self, message: str) -> bool:
        return message in self._paths and mailbox.was_collected(self._paths[message])
