"""Asking Codex which of Tower's hooks it will run. Trust itself is only ever given by the user."""

from __future__ import annotations

import json

from tower.clients import probe, wired
from tower.clients.codex import home
from tower.core import loose
from tower.core.errors import TowerError

_NAME = "codex app-server"
_TIMEOUT = 20
_QUESTION = 1
_OPENING = (
    {"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "tower", "version": "0"}}},
    {"method": "initialized"},
    {"id": _QUESTION, "method": "hooks/list", "params": {}},
)


def running() -> int:
    """How many of Tower's hooks are trusted and enabled. Raises `TowerError`."""
    return sum(hook.get("trustStatus") == "trusted" and hook.get("enabled") is True for hook in listed())


def listed() -> list[loose.Json]:
    with probe.started([home.NAME, "app-server"], name=_NAME, timeout=_TIMEOUT, talk=True) as server:
        for message in _OPENING:
            server.send(json.dumps(message))
        reply = next((it for it in map(loose.parse, server.lines()) if it.get("id") == _QUESTION), {})
        server.answer()
    if "result" not in reply:
        raise TowerError(f"`{_NAME}` does not list its hooks")
    places = map(loose.obj, loose.items(loose.obj(reply["result"]).get("data")))
    return [hook for place in places for hook in loose.items(place.get("hooks")) if wired.command(hook)]
