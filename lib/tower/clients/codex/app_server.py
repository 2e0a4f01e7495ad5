"""Asking `codex app-server` for the plan, which rollouts lack unless Codex used a WebSocket."""

from __future__ import annotations

import json
import os

from tower.clients import probe
from tower.clients.codex import home
from tower.core import loose, text
from tower.core.errors import TowerError

_NAME = "codex app-server"
_TIMEOUT = 20
_QUESTION = 1
_OPENING = (
    {"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "tower", "version": "0"}}},
    {"method": "initialized"},
    {"id": _QUESTION, "method": "account/rateLimits/read"},
)


def plan(folder: str) -> str | None:
    """The plan of the login in the config folder `folder`. It takes no model request. Raises `TowerError`."""
    argv, env = [home.NAME, "app-server"], {**os.environ, "CODEX_HOME": folder}
    with probe.started(argv, name=_NAME, timeout=_TIMEOUT, cwd=os.sep, env=env, talk=True) as server:
        for message in _OPENING:
            server.send(json.dumps(message))
        reply = next((it for it in map(loose.parse, server.lines()) if it.get("id") == _QUESTION), None)
        status = server.answer().status  # Not killed, since it may be saving a renewed login.
    if reply is None:
        raise TowerError(f"`{_NAME}` ended without an answer (exit status {status})")
    if complaint := loose.text(loose.obj(reply.get("error")).get("message")):
        raise TowerError(f"`{_NAME}` says: {text.one_line(complaint, 120)}")
    return home.plan_title(loose.obj(loose.obj(reply.get("result")).get("rateLimits")).get("planType"))
