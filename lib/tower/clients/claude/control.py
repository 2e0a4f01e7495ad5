"""Putting one control request to Claude Code. It sends no prompt, and runs no hook or MCP server."""

from __future__ import annotations

import json
from collections.abc import Mapping

from tower.clients import probe
from tower.clients.claude import home
from tower.core import text
from tower.core.errors import TowerError
from tower.core.json_fields import (
    Json,
    get_object,
    get_str,
    parse_object,
)

_TIMEOUT = 20
_REQUEST_ID = "tower"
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
    """Return the client's answer. `env` is the whole environment. Raises `TowerError`."""
    name = f"{home.NAME} {request['subtype']}"
    with probe.started(_ARGV, name=name, timeout=_TIMEOUT, cwd=cwd, env=env, talk=True) as client:
        client.send(json.dumps({"type": "control_request", "request_id": _REQUEST_ID, "request": request}))
        responses = (get_object(parse_object(line), "response") for line in client.lines())
        response = next((found for found in responses if found.get("request_id") == _REQUEST_ID), None)
        status = client.answer().status  # Not killed, since it may be saving a renewed login.
    if response is None:
        raise TowerError(f"`{name}` ended without an answer (exit status {status})")
    if complaint := get_str(response, "error"):
        raise TowerError(f"`{name}` says: {text.one_line(complaint, 120)}")
    return get_object(response, "response")
