"""The count at which Claude Code compacts, worked out as the client does.

The client compacts a fixed reserve below its compaction window. That window comes from a variable, else from
the settings, else from a default that depends on the client's version and the model. What the client shows in
a session outranks all this: see `seen_point`. In doubt the lower point is taken, since an early notice costs
less than none.
"""

from __future__ import annotations

from collections.abc import Mapping

from tower.clients.claude import models
from tower.core.json_fields import (
    Json,
    as_number,
    get_count,
    get_object,
    get_objects,
)
from tower.core.session_state import ContextUsage

DEFAULT_POINT = 450_000
RESERVE = 33_000  # Compaction fires this far below the window.
SMALLEST_WINDOW = 100_000  # The client ignores a smaller setting, and raises a smaller variable to this.
LARGEST_WINDOW = models.LARGE_WINDOW
AUTO = "auto"  # A choice of the client's default, which overrides weaker settings.
ENABLED_SETTING = "autoCompactEnabled"
WINDOW_SETTING = "autoCompactWindow"
WINDOW_VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
TOLD_VARIABLE = "TOWER_COMPACT_WINDOW"  # For a window given by a flag, which hooks cannot see.
SHARE_VARIABLE = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
_LONGEST_REPLY_VARIABLE = "CLAUDE_CODE_MAX_OUTPUT_TOKENS"
_MODEL_WINDOW_VARIABLE = "CLAUDE_CODE_MAX_CONTEXT_TOKENS"
_SMALL_WINDOW_VARIABLE = "CLAUDE_CODE_DISABLE_1M_CONTEXT"
_OFF_VARIABLES = ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT")
# Those of the client's variables that move the point.
VARIABLES = (
    WINDOW_VARIABLE,
    SHARE_VARIABLE,
    _LONGEST_REPLY_VARIABLE,
    _MODEL_WINDOW_VARIABLE,
    _SMALL_WINDOW_VARIABLE,
    *_OFF_VARIABLES,
)

_AUTO_WINDOW = 400_000
_LAST_VERSION_WITHOUT_AUTO_WINDOW = (2, 1, 328)  # Of those measured.
_OUTPUT_RESERVE = 20_000  # The part of the reserve that is for the reply.
_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def context_tokens(usage: Json) -> int:
    """Return the size of the context, from a reply's usage.

    A reply can take several passes, whose counts the top level adds up for the bill. The size is the last
    one's.
    """
    iterations = get_objects(usage, "iterations")
    sizes = [_size(iteration) for iteration in iterations if iteration.get("type") == "message"]
    return sizes[-1] if sizes and sizes[-1] else _size(usage)


def point(usage: ContextUsage, settings: list[Json], env: Mapping[str, str]) -> int:
    """Return the count at which a session with these settings, strongest first, is expected to compact."""
    limit = model_window(usage, env)
    if not _is_enabled(settings, env):
        return limit
    chosen = chosen_window(usage.model, settings, env)
    if isinstance(chosen, int):
        return point_of_window(min(chosen, limit), env)
    if waits_for_refusal(usage.model) and limit <= models.SMALL_WINDOW:
        return limit
    return point_of_window(min(_default_window(usage), limit), env)


def point_of_window(window: int, env: Mapping[str, str]) -> int:
    """Return the count at which the client compacts, given its compaction window."""
    longest_reply = _positive(env.get(_LONGEST_REPLY_VARIABLE, "")) or _OUTPUT_RESERVE
    usable = window - int(min(longest_reply, _OUTPUT_RESERVE))
    count = usable - (RESERVE - _OUTPUT_RESERVE)
    share = _positive(env.get(SHARE_VARIABLE, ""))
    if share and share <= 100:
        count = min(count, int(share * usable / 100))
    return max(1, count)


def chosen_window(model: str, settings: list[Json], env: Mapping[str, str]) -> int | str | None:
    """Return the compaction window that the user chose for this model: a count, `AUTO`, or None."""
    for name in (WINDOW_VARIABLE, TOLD_VARIABLE):
        size = token_count(env.get(name, ""))
        if size and size > 0:
            return max(size, SMALLEST_WINDOW)
    if env.get(TOLD_VARIABLE) == AUTO:
        return AUTO
    choices = (_window_in(layer, model) for layer in settings)
    return next(filter(None, choices), None)


def model_window(usage: ContextUsage, env: Mapping[str, str]) -> int:
    """Return the most that the model's context can hold."""
    if usage.window:
        return usage.window
    stated = _positive(env.get(_MODEL_WINDOW_VARIABLE, ""))
    if stated and usage.model and not models.family(usage.model):
        return int(stated)
    small = models.has_small_window(usage.model) or is_on(env.get(_SMALL_WINDOW_VARIABLE))
    if small and usage.tokens <= 1.1 * models.SMALL_WINDOW:
        return models.SMALL_WINDOW
    return models.LARGE_WINDOW


def waits_for_refusal(model: str) -> bool:
    """Return whether, with no window chosen, this model compacts only once the API refuses a prompt."""
    return models.has_small_window(model) and "4-6" not in model


def version_numbers(version: str) -> tuple[int, ...]:
    """Return `(2, 1, 358)` for `2.1.358`, and nothing for what is no version."""
    parts = version.partition("-")[0].split(".")
    return tuple(map(int, parts)) if all(part.isdecimal() for part in parts) else ()


def token_count(value: object) -> int | None:
    """`450000`, `"450k"` or `"1m"`."""
    word = str(value).strip().lower()
    scale = {"k": 1000, "m": 1_000_000}.get(word[-1:])
    size = _number(word[:-1] if scale else word)
    return None if size is None else int(size * (scale or 1))


def is_on(variable: str | None) -> bool:
    return (variable or "").strip().lower() in ("1", "true", "yes", "on")


def _size(counts: Json) -> int:
    return sum(get_count(counts, name) for name in _COUNTS)


def _is_enabled(settings: list[Json], env: Mapping[str, str]) -> bool:
    if any(is_on(env.get(name)) for name in _OFF_VARIABLES):
        return False
    switches = (layer[ENABLED_SETTING] for layer in settings if ENABLED_SETTING in layer)
    return next(switches, True) is not False


def _window_in(layer: Json, model: str) -> int | str | None:
    """The model's id outranks its alias, which outranks the top level. The top level cannot be `auto`."""
    by_model = get_object(layer, "modelSettings")
    alias = None if models.is_older(model) else models.family(model)
    for key in (models.plain_id(model), alias):
        value = get_object(by_model, key or "").get(WINDOW_SETTING)
        if value == AUTO:
            return AUTO
        if size := _valid_size(value):
            return size
    return _valid_size(layer.get(WINDOW_SETTING))


def _valid_size(value: object) -> int | None:
    size = as_number(value)
    return int(size) if size and size >= SMALLEST_WINDOW and size % 1 == 0 else None


def _default_window(usage: ContextUsage) -> int:
    version = version_numbers(usage.client_version)
    if version and version <= _LAST_VERSION_WITHOUT_AUTO_WINDOW:
        return LARGEST_WINDOW
    return LARGEST_WINDOW if models.is_older(usage.model) else _AUTO_WINDOW


def _positive(word: str) -> float | None:
    number = _number(word)
    return number if number and number > 0 else None


def _number(word: str) -> float | None:
    try:
        return as_number(float(word))
    except ValueError:
        return None
