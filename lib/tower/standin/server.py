"""A scripted HTTP server on loopback: what the stand-ins for each vendor's API have in common."""

from __future__ import annotations

import functools
import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypeVar

from tower.core.json_fields import Json, parse_object
from tower.standin.script import ApiRequest, RequestKind

_Self = TypeVar("_Self", bound="StandinServer")

_SHUTDOWN_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class ApiResponse:
    """A JSON `body`, or else a stream of `events`."""

    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: Json | None = None
    events: Iterable[Json] = ()


NOT_FOUND = ApiResponse(
    404, body={"error": {"type": "not_found_error", "message": "not part of the stand-in"}}
)


class StandinServer:
    """Answers HTTP requests with `respond` while its `with` block lasts."""

    def __init__(self) -> None:
        self.requests: list[ApiRequest] = []  # What the model was asked. `respond` adds to it.
        self.closing = threading.Event()  # A delayed reply waits on this, so that it ends with the server.
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_StandinHandler, self))
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self: _Self) -> _Self:
        threading.Thread(target=self._http.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def respond(self, path: str, body: Json) -> ApiResponse:
        raise NotImplementedError

    def of(self, kind: RequestKind) -> list[ApiRequest]:
        """Return the requests of one kind, in the order in which they came."""
        return [request for request in self.requests if request.kind == kind]

    def environment(self) -> dict[str, str]:
        """Return variables that send a client's calls to any other host here, where they are refused."""
        proxies = {"HTTPS_PROXY": self.url, "HTTP_PROXY": self.url, "NO_PROXY": "127.0.0.1,localhost"}
        return proxies | {name.lower(): value for name, value in proxies.items()}


class _StandinHandler(BaseHTTPRequestHandler):
    def __init__(self, standin: StandinServer, *args: Any) -> None:
        self._standin = standin  # Set first, because the base class handles the request in its __init__.
        super().__init__(*args)

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may be killed in the middle of a reply.
            super().handle()

    def do_POST(self) -> None:
        raw_body = self.rfile.read(int(self.headers.get("content-length", 0)))
        response = self._standin.respond(self.path, parse_object(raw_body))

        self.send_response(response.status)
        self.send_header("content-type", "text/event-stream" if response.body is None else "application/json")
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()

        if response.body is not None:
            self.wfile.write(json.dumps(response.body).encode())
        for event in response.events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    do_GET = do_POST

    def log_message(self, format: str, *args: object) -> None:
        """Print nothing. The stand-in records the requests."""
