"""What is known of a subscription: a reading for each window, and the refusals met.

Every account has a 5-hour and a weekly window. Some models have a weekly window of their own as well. Its
name is `seven_day:POOL`, where the pool is the model's name in lower case, and it counts for that model
alone.
"""

from __future__ import annotations

from collections.abc import Iterable

from tower.core import times
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    as_number,
)

FIVE_HOUR = "five_hour"
SEVEN_DAY = "seven_day"
WINDOWS = (FIVE_HOUR, SEVEN_DAY)
LABELS = {FIVE_HOUR: "5-hour", SEVEN_DAY: "weekly"}
LENGTHS = {FIVE_HOUR: 5 * times.HOUR, SEVEN_DAY: 7 * times.DAY}
STALE_AFTER = 30 * times.MINUTE
_ECHO = 2  # Seconds within which a reading came with a refusal, and not after it.
_MOST_OVERDRAWN = 200  # Servers report a little over 100%. Far more is some other number in the wrong field.


class Account(NamedTuple):
    provider: str
    name: str  # "default", or the client's config folder.
    login: str = ""  # A checksum of who is logged in there. Empty if the client does not say.

    @property
    def key(self) -> str:
        return f"{self.provider}:{self.name}"


class Figure(NamedTuple):
    """What a client says of one window."""

    percent: float
    resets_at: float | None


class Reading(NamedTuple):
    """A figure that was believed, when, and the (moment, percent) steps that led to it."""

    percent: float
    resets_at: float | None
    seen_at: float
    trail: tuple[tuple[float, float], ...] = ()


class Refusal(NamedTuple):
    """The vendor turned a request down until `resets_at`."""

    limit: str  # A window, or the vendor's name for another limit.
    resets_at: float
    seen_at: float
    model: str | None = None  # Set when only models with this in their name are refused.
    by_default: bool = False  # That model was the client's own choice.
    ended: tuple[str | None, ...] = ()  # The other models whose sessions it ended.

    def binds(self, model: str | None) -> bool:
        """Return whether this holds an agent. `model` is None if it leaves the choice to the client."""
        return self.names(model) or model in self.ended

    def names(self, model: str | None) -> bool:
        """Return whether the limit is the whole account's, or this model's own."""
        if self.model is None:
            return True
        if not model:
            return self.by_default
        return self.model.lower() == model.lower()

    @property
    def window(self) -> str:
        """The window whose readings can show that this refusal is over."""
        return model_window(self.model) if self.model else self.limit


def model_window(model: str) -> str:
    """Return the name of a model's own weekly window."""
    return f"{SEVEN_DAY}:{model.lower()}"


def pool_of(window: str) -> str | None:
    """Return the model that has this window to itself, or None for a window of the whole account."""
    return window.partition(":")[2] or None


def period_of(window: str) -> str:
    """Return the window's name without its pool."""
    return window.partition(":")[0]


def label(window: str) -> str:
    """Return the window's name for a reader: `5-hour`, `weekly` or `Fable weekly`."""
    period = LABELS[period_of(window)]
    pool = pool_of(window)
    return f"{pool.capitalize()} {period}" if pool else period


def counts_for(window: str, model: str | None) -> bool:
    """Return whether a request to `model`, an id or an alias, uses this window up."""
    pool = pool_of(window)
    return pool is None or pool in (model or "").lower()


def for_model(readings: dict[str, Reading], model: str | None) -> dict[str, Reading]:
    """Return the readings without those of other models' windows."""
    return {window: reading for window, reading in readings.items() if counts_for(window, model)}


def with_usual_windows(windows: Iterable[str]) -> list[str]:
    """Return the 5-hour and weekly windows, and then the models' own that are among `windows`."""
    return [*WINDOWS, *sorted(window for window in windows if is_model_window(window))]


def is_model_window(window: str) -> bool:
    return period_of(window) == SEVEN_DAY and pool_of(window) is not None


def figure(percent: object, resets_at: object) -> Figure | None:
    """A figure from untrusted values, or None for UNKNOWN."""
    used = as_number(percent)
    if used is None or not 0 <= used <= _MOST_OVERDRAWN:
        return None
    return Figure(min(100.0, round(float(used), 2)), times.moment(resets_at))


def ends_at(window: str, reading: Reading) -> float:
    """When the reading stops being true. With no reset given, that is a whole window after it was seen."""
    return reading.resets_at or reading.seen_at + LENGTHS[period_of(window)]


def current(readings: dict[str, Reading], now: float) -> dict[str, Reading]:
    """The readings that still hold. A window that is not among them is UNKNOWN."""
    return {window: reading for window, reading in readings.items() if now < ends_at(window, reading)}


def standing(refusals: list[Refusal], readings: dict[str, Reading]) -> list[Refusal]:
    """Without those that a later reading disproves: vendors sometimes reset a window early."""

    def disproved(refusal: Refusal) -> bool:
        reading = readings.get(refusal.window)
        return reading is not None and reading.percent < 100 and reading.seen_at > refusal.seen_at + _ECHO

    return [refusal for refusal in refusals if not disproved(refusal)]


def percent_text(percent: float) -> str:
    """Rounded down, so that a level is never shown before it is reached."""
    return f"{int(percent)}%"
