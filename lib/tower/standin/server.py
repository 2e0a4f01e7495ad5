"""A scripted HTTP server on loopback: what the stand-ins for each vendor's API have in common."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TypeVar

from tower.core.json_fields import (
    Json,
    parse_object,
)

_Self = TypeVar("_Self", bound="Server")


@dataclass(frozen=True)
class Response:
    """A JSON `body`, or else a stream of `events`."""

    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: Json | None = None
    events: Iterable[Json] = ()


NOT_FOUND = Response(404, body={"error": {"type": "not_found_error", "message": "not part of the stand-in"}})


class Server:
    """Serves `respond` while its `with` block lasts."""

    def __init__(self) -> None:
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def respond(self, path: str, body: Json) -> Response:
        raise NotImplementedError

    def __enter__(self: _Self) -> _Self:
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def closed_network(self) -> dict[str, str]:
        """Variables that send a client's calls to any other host here, where they are refused."""
        proxies = {"HTTPS_PROXY": self.url, "HTTP_PROXY": self.url, "NO_PROXY": "127.0.0.1,localhost"}
        return proxies | {name.lower(): value for name, value in proxies.items()}


def _handler(server: Server) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def handle(self) -> None:
            with suppress(ConnectionError):  # Clients get killed in mid-reply.
                super().handle()

        def do_POST(self) -> None:
            raw = self.rfile.read(int(self.headers.get("content-length", 0)))
            response = server.respond(self.path, parse_object(raw))
            self.send_response(response.status)
            self.send_header(
                "content-type", "text/event-stream" if response.body is None else "application/json"
            )
            for name, value in response.headers.items():
                self.send_header(name, value)
            self.end_headers()
            if response.body is not None:
                self.wfile.write(json.dumps(response.body).encode())
            for event in response.events:
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

        do_GET = do_POST

        def log_message(self, format: str, *args: object) -> None:
            """Requests are recorded by the stand-in, not printed."""

    return Handler
