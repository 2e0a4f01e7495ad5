"""The count at which Claude Code compacts. No payload gives it, so it is worked out as the client does."""

from __future__ import annotations

from collections.abc import Mapping

from tower.core import loose
from tower.core.loose import Json
from tower.core.marks import Usage

DEFAULT_POINT = 450_000
RESERVE = 33_000  # Compaction fires this far below the window.
SMALLEST_WINDOW = 100_000  # The client ignores a smaller setting.
LARGEST_WINDOW = 1_000_000
WINDOW_SETTING = "autoCompactWindow"
WINDOW_VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
TOLD_VARIABLE = "TOWER_COMPACT_WINDOW"  # For a window given by a flag, which hooks cannot see.

_SMALL_WINDOW = 200_000
_SMALL_MODELS = (
    "claude-3",
    "haiku-4",
    "sonnet-4",
    "opus-4-0",
    "opus-4-1",
    "opus-4-2025",
    "opus-4-5",
    "opus-4-6",
)
_OUTPUT_RESERVE = 20_000


def context_tokens(usage: Json) -> int:
    """The count that the client compares with that point, from a reply's usage."""
    parts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return sum(loose.count(usage.get(name)) for name in parts)


def point(usage: Usage, settings: list[Json], env: Mapping[str, str]) -> int:
    limit = usage.window or _model_window(usage, env)
    chosen = window_set(usage.model, settings, env)
    enabled = next((it["autoCompactEnabled"] for it in settings if "autoCompactEnabled" in it), True)
    if enabled is False or is_on(env.get("DISABLE_AUTO_COMPACT")) or is_on(env.get("DISABLE_COMPACT")):
        return limit
    if chosen is None and limit <= _SMALL_WINDOW and _is_small(usage.model) and "4-6" not in usage.model:
        return limit  # Models before 4.6 compact only once the API has refused a prompt as too long.
    window = min(chosen or limit, limit)
    share = _number(env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", ""))
    early = int(share * (window - _OUTPUT_RESERVE) / 100) if share and 0 < share <= 100 else window
    return max(1, min(early, window - RESERVE))


def window_set(model: str, settings: list[Json], env: Mapping[str, str]) -> int | None:
    """The window that the user chose, if any."""
    candidates: list[object] = [env.get(WINDOW_VARIABLE), env.get(TOLD_VARIABLE)]
    for layer in settings:
        own = loose.obj(loose.obj(layer.get("modelSettings")).get(model.removesuffix("[1m]")))
        candidates += [own.get(WINDOW_SETTING), layer.get(WINDOW_SETTING)]
    return next((size for size in map(token_count, candidates) if size and size >= SMALLEST_WINDOW), None)


def token_count(value: object) -> int | None:
    """`450000`, `"450k"` or `"1m"`."""
    word = str(value).strip().lower()
    scale = {"k": 1000, "m": 1_000_000}.get(word[-1:])
    size = _number(word[:-1] if scale else word)
    return None if size is None else int(size * (scale or 1))


def is_on(variable: str | None) -> bool:
    return (variable or "").strip().lower() in ("1", "true", "yes", "on")


def _model_window(usage: Usage, env: Mapping[str, str]) -> int:
    small = _is_small(usage.model) or is_on(env.get("CLAUDE_CODE_DISABLE_1M_CONTEXT"))
    return _SMALL_WINDOW if small and usage.tokens <= 1.1 * _SMALL_WINDOW else LARGEST_WINDOW


def _is_small(model: str) -> bool:
    return "[1m]" not in model.lower() and any(name in model for name in _SMALL_MODELS)


def _number(word: str) -> float | None:
    try:
        return loose.number(float(word))
    except ValueError:
        return None
