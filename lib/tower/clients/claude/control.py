"""Sending one control request to Claude Code.

A control request is a question that the client answers itself, such as `get_usage`. The client that is
started for it gets no prompt, runs no hook or MCP server, and saves no session.
"""

from __future__ import annotations

import json
from collections.abc import Mapping

from tower.clients import probe
from tower.clients.claude import home
from tower.core import text
from tower.core.errors import TowerError
from tower.core.json_fields import Json, get_object, get_str, parse_object

_TIMEOUT = 20
_REQUEST_ID = "tower"
_LONGEST_ERROR = 120
_ARGV = (
    home.NAME,
    "-p",
    *("--input-format", "stream-json"),
    *("--output-format", "stream-json"),
    "--verbose",
    *("--settings", '{"disableAllHooks":true}'),
    "--no-session-persistence",
    "--strict-mcp-config",
)


def ask(request: Json, cwd: str, env: Mapping[str, str]) -> Json:
    """Return the client's answer, or raise `TowerError`. `env` is the client's whole environment."""
    name = f"{home.NAME} {request['subtype']}"
    with probe.started(_ARGV, name=name, timeout=_TIMEOUT, cwd=cwd, env=env, with_stdin=True) as client:
        client.send(json.dumps({"type": "control_request", "request_id": _REQUEST_ID, "request": request}))
        response = _read_response(client)
        status = client.answer().status  # Let it end by itself, since it may be saving a renewed login.
    if response is None:
        raise TowerError(f"`{name}` ended without an answer (exit status {status})")
    if error := get_str(response, "error"):
        raise TowerError(f"`{name}` says: {text.one_line(error, _LONGEST_ERROR)}")
    return get_object(response, "response")


def _read_response(client: probe.Probe) -> Json | None:
    """Return the response to Tower's request, or None if the output ends without one."""
    for line in client.lines():
        response = get_object(parse_object(line), "response")
        if response.get("request_id") == _REQUEST_ID:
            return response
    return None
