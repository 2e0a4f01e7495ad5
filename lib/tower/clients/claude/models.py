"""What Tower knows of Claude's models, for when the client does not say."""

from __future__ import annotations

# The two sizes of a model's context window, in tokens.
SMALL_WINDOW = 200_000
LARGE_WINDOW = 1_000_000

_FAMILIES = ("opus", "sonnet", "haiku", "fable")
_LARGE_WINDOW_SUFFIX = "[1m]"
_PARTS_OF_OLDER_IDS = (
    "claude-3",
    "haiku-4",
    "sonnet-4",
    "opus-4-0",
    "opus-4-1",
    "opus-4-2025",
    "opus-4-5",
    "opus-4-6",
)


def family(model: str) -> str | None:
    """Return `opus` for `claude-opus-5-6`, and likewise for any other name that has a family in it."""
    lower_case = model.lower()
    for name in _FAMILIES:
        if name in lower_case:
            return name
    return None


def plain_id(model: str) -> str:
    """Return the id without the suffix that asks for a large context window."""
    return model.removesuffix(_LARGE_WINDOW_SUFFIX)


def is_older(model: str) -> bool:
    """Return whether the model is from before large context windows were the default."""
    return any(part in model for part in _PARTS_OF_OLDER_IDS)


def has_small_window(model: str) -> bool:
    return is_older(model) and _LARGE_WINDOW_SUFFIX not in model.lower()
