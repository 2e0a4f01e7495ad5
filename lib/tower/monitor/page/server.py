"""Serving the page on the loopback address."""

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
_TOKEN_BYTES = 24
_MAX_REQUEST_BODY_BYTES = 1024  # No route reads a body.


@dataclass(frozen=True)
class PageServer:
    listener: socket.socket
    token: str

    @property
    def address(self) -> str:
        """Return the address to open in a browser, with the token."""
        _, port = self.listener.getsockname()
        return f"http://{_LOOPBACK}:{port}/?token={self.token}"

    def serve(self) -> None:
        """Answer requests until the process is interrupted."""
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request waits.
        server = create_server(
            app.create(self.token), sockets=[self.listener], max_request_body_size=_MAX_REQUEST_BODY_BYTES
        )
        server.run()


def listen(port: int) -> PageServer:
    """Open the port, and return a server with a new token.

    The token is never reused: while Tower is down, any user can take the port, and an open tab would send
    them the old token.
    """
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            message = f"port {port} is already in use, perhaps by another `tower serve`"
        else:
            message = f"port {port} cannot be opened: {error.strerror}"
        raise TowerError(message, hint="run `tower serve --port 0` to use any free port") from error
    return PageServer(listener, secrets.token_urlsafe(_TOKEN_BYTES))
