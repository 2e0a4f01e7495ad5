"""Whether Claude Code would bill a session. Under `-p`, a key silently overrides a subscription."""

from __future__ import annotations

from collections.abc import Mapping

from tower.clients.claude import compaction
from tower.core.json_fields import (
    Json,
    get_object,
)

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR")
_CLOUDS = tuple(
    f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS", "MANTLE")
)
_HELPER = "apiKeyHelper"


def source(layers: Mapping[str, Json], inherited: Mapping[str, str]) -> str | None:
    """`layers` are settings by where they come from, strongest first."""
    places = {f" in {name}": get_object(layer, "env") for name, layer in layers.items()} | {"": inherited}
    for name in (*_KEYS, *_CLOUDS):
        place, value = next(((at, str(env[name])) for at, env in places.items() if name in env), ("", ""))
        if value.strip() if name in _KEYS else compaction.is_on(value):
            return name + place
    return next((f"{_HELPER} in {name}" for name, layer in layers.items() if layer.get(_HELPER)), None)
