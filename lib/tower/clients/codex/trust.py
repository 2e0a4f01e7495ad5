"""Asking Codex which of Tower's hooks it will run. Trust itself is only ever given by the user."""

from __future__ import annotations

from tower.clients import wired
from tower.clients.codex import app_server, home
from tower.core import json_fields


def running() -> int:
    """How many of Tower's hooks are trusted and enabled. Raises `TowerError`."""
    return sum(hook.get("trustStatus") == "trusted" and hook.get("enabled") is True for hook in listed())


def listed() -> list[json_fields.Json]:
    answer = app_server.ask({"method": "hooks/list", "params": {}}, home.config_dir())
    places = map(json_fields.obj, json_fields.items(answer.get("data")))
    return [hook for place in places for hook in json_fields.items(place.get("hooks")) if wired.command(hook)]
