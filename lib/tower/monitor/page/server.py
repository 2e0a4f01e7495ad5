"""Serving the page on loopback."""

from __future__ import annotations

import errno
import logging
import secrets
import socket
from dataclasses import dataclass

from waitress.server import create_server

from tower.core.errors import TowerError
from tower.monitor.page import app

_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Page:
    listener: socket.socket
    token: str

    @property
    def address(self) -> str:
        return f"http://{_LOOPBACK}:{self.listener.getsockname()[1]}/?token={self.token}"

    def serve(self) -> None:
        """Until interrupted."""
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request waits.
        create_server(app.create(self.token), sockets=[self.listener], max_request_body_size=1024).run()


def listen(port: int) -> Page:
    """The token is new each time: while Tower is down, any user can take the port and be sent the old one."""
    try:
        return Page(socket.create_server((_LOOPBACK, port)), secrets.token_urlsafe(24))
    except OSError as error:
        reason = "is already in use, perhaps by another `tower serve`"
        if error.errno != errno.EADDRINUSE:
            reason = f"cannot be opened: {error.strerror}"
        raise TowerError(f"port {port} {reason}", hint="`tower serve --port 0` takes a free one") from error
