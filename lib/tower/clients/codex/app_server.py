"""Asking `codex app-server` one question. That takes no model request."""

from __future__ import annotations

import json
import os

from tower.clients import probe, wiring
from tower.clients.codex import home
from tower.core import json_fields, text
from tower.core.errors import TowerError
from tower.core.json_fields import (
    Json,
    get_list,
    get_object,
    get_objects,
    get_str,
    parse_object,
)

_NAME = "codex app-server"
_TIMEOUT = 20
_QUESTION = 1
_GREETING = (
    {"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "tower", "version": "0"}}},
    {"method": "initialized"},
)


def plan(folder: str) -> str | None:
    """The plan of the login in a config folder, which rollouts lack unless Codex used a WebSocket."""
    answer = ask({"method": "account/rateLimits/read"}, folder, cwd=os.sep)
    return home.plan_title(get_object(answer, "rateLimits").get("planType"))


def ask(question: Json, folder: str, cwd: str | None = None) -> Json:
    """Raises `TowerError`."""
    argv, env = [home.NAME, "app-server"], {**os.environ, "CODEX_HOME": folder}
    with probe.started(argv, name=_NAME, timeout=_TIMEOUT, cwd=cwd, env=env, talk=True) as server:
        for message in (*_GREETING, {"id": _QUESTION, **question}):
            server.send(json.dumps(message))
        reply = next((it for it in map(parse_object, server.lines()) if it.get("id") == _QUESTION), None)
        status = server.answer().status  # Not killed, since it may be saving a renewed login.
    if reply is None:
        raise TowerError(f"`{_NAME}` ended without an answer (exit status {status})")
    if complaint := get_str(reply.get("error"), "message"):
        raise TowerError(f"`{_NAME}` says: {text.one_line(complaint, 120)}")
    return get_object(reply, "result")


def count_trusted_hooks() -> int:
    """How many of Tower's hooks are trusted and enabled. Raises `TowerError`."""
    return sum(hook.get("trustStatus") == "trusted" and hook.get("enabled") is True for hook in listed())


def listed() -> list[json_fields.Json]:
    answer = ask({"method": "hooks/list", "params": {}}, home.config_dir())
    places = get_objects(answer, "data")
    return [hook for place in places for hook in get_list(place, "hooks") if wiring.parse_command(hook)]
