"""What is known of a subscription: a reading for each window, and the refusals met."""

from __future__ import annotations

from tower.core import loose, times
from tower.core.light import NamedTuple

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

    def binds(self, model: str | None) -> bool:
        """`model` is the one asked for, or None if that is left to the client."""
        if self.model is None:
            return True
        return self.model.lower() == model.lower() if model else self.by_default


def figure(percent: object, resets_at: object) -> Figure | None:
    """A figure from untrusted values, or None for UNKNOWN."""
    used = loose.number(percent)
    if used is None or not 0 <= used <= _MOST_OVERDRAWN:
        return None
    return Figure(min(100.0, round(float(used), 2)), times.moment(resets_at))


def ends_at(window: str, reading: Reading) -> float:
    """When the reading stops being true. With no reset given, that is a whole window after it was seen."""
    return reading.resets_at or reading.seen_at + LENGTHS[window]


def current(readings: dict[str, Reading], now: float) -> dict[str, Reading]:
    """The readings that still hold. A window that is not among them is UNKNOWN."""
    return {window: reading for window, reading in readings.items() if now < ends_at(window, reading)}


def standing(refusals: list[Refusal], readings: dict[str, Reading]) -> list[Refusal]:
    """Without those that a later reading disproves: vendors sometimes reset a window early."""

    def disproved(refusal: Refusal) -> bool:
        reading = readings.get(refusal.limit)
        return reading is not None and reading.percent < 100 and reading.seen_at > refusal.seen_at + _ECHO

    return [refusal for refusal in refusals if not disproved(refusal)]


def percent_text(percent: float) -> str:
    """Rounded down, so that a level is never shown before it is reached."""
    return f"{int(percent)}%"
