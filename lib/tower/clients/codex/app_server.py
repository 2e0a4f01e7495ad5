"""Questions for `codex app-server`: the login's plan, and which hooks are trusted.

The server speaks JSON-RPC, one message to a line. Tower starts it for one question at a time. None of these
questions makes a request to a model. Every function here raises `TowerError` if it gets no answer.
"""

from __future__ import annotations

import json
import os

from tower.clients import probe, wiring
from tower.clients.codex import home
from tower.core import text
from tower.core.errors import TowerError
from tower.core.json_fields import Json, get_list, get_object, get_objects, get_str, parse_object

_COMMAND = "codex app-server"
_TIMEOUT = 20
_LONGEST_ERROR = 120
_HANDSHAKE = (
    {"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "tower", "version": "0"}}},
    {"method": "initialized"},
)
_REQUEST_ID = 1


def plan(config_folder: str) -> str | None:
    """Return the plan of the login in a config folder. Rollouts name it only if Codex used a WebSocket."""
    answer = _ask({"method": "account/rateLimits/read"}, config_folder, cwd=os.sep)
    return home.plan_title(get_str(answer, "rateLimits", "planType"))


def tower_hooks() -> list[Json]:
    """Return Codex's description of each of Tower's hooks."""
    answer = _ask({"method": "hooks/list", "params": {}}, home.config_dir())
    hooks = []
    for source in get_objects(answer, "data"):
        hooks += get_list(source, "hooks")
    return [hook for hook in hooks if wiring.parse_command(hook)]


def count_trusted_hooks() -> int:
    """Return how many of Tower's hooks are both trusted and enabled."""
    return sum(
        1 for hook in tower_hooks() if hook.get("trustStatus") == "trusted" and hook.get("enabled") is True
    )


def _ask(request: Json, config_folder: str, cwd: str | None = None) -> Json:
    """Start a server, and return its result for one request."""
    argv = _COMMAND.split()
    env = {**os.environ, "CODEX_HOME": config_folder}
    with probe.started(argv, name=_COMMAND, timeout=_TIMEOUT, cwd=cwd, env=env, with_stdin=True) as server:
        for message in _HANDSHAKE:
            server.send(json.dumps(message))
        server.send(json.dumps({"id": _REQUEST_ID, **request}))
        response = _read_response(server)
        status = server.answer().status  # Let it end by itself, since it may be saving a renewed login.
    if response is None:
        raise TowerError(f"`{_COMMAND}` ended without an answer (exit status {status})")
    if error := get_str(response, "error", "message"):
        raise TowerError(f"`{_COMMAND}` says: {text.one_line(error, _LONGEST_ERROR)}")
    return get_object(response, "result")


def _read_response(server: probe.Probe) -> Json | None:
    """Return the response to Tower's request, or None if the output ends without one."""
    for line in server.lines():
        message = parse_object(line)
        if message.get("id") == _REQUEST_ID:
            return message
    return None
