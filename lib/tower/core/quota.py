"""What Tower knows of a subscription: a reading for each window, and the refusals that it has met.

A window is a quota that resets after a period. Every account has two, which are named after their periods:
`five_hour` and `seven_day`. Some models also have a weekly window of their own, which counts only their
requests. Its name is `seven_day:POOL`, where the pool is the model's name in lower case. So a `Period` is one
of a closed set, and a window's name is a string.

A `Figure` is what a client reported of a window. It becomes a `Reading` when `merge` accepts it.
"""

from __future__ import annotations

from collections.abc import Iterable

from tower.core import times
from tower.core.fast_typing import Final, Literal, NamedTuple, get_args
from tower.core.json_fields import as_number

Period = Literal["five_hour", "seven_day"]
FIVE_HOUR: Final = "five_hour"
SEVEN_DAY: Final = "seven_day"
PERIODS: tuple[Period, ...] = get_args(Period)
WINDOWS: tuple[str, ...] = PERIODS  # The names of the windows that every account has.
LABELS: dict[str, str] = {FIVE_HOUR: "5-hour", SEVEN_DAY: "weekly"}
LENGTHS: dict[str, int] = {FIVE_HOUR: 5 * times.HOUR, SEVEN_DAY: 7 * times.DAY}

FULL = 100.0  # Percent.
STALE_AFTER = 30 * times.MINUTE  # An older reading is shown with its age, and gives no forecast.
_SAME_REPLY_SECONDS = 2  # A reading this soon after a refusal came with it, and is no later news.
_HIGHEST_PLAUSIBLE_PERCENT = 200  # Servers report a little over 100. Far more is some other number.

# The steps that led to a reading, oldest first. Each is a pair: the time, and the percentage used by then.
Trail = tuple[tuple[float, float], ...]


class Account(NamedTuple):
    """A client's config folder, and who is logged in there."""

    provider: str
    name: str  # "default", or the path of the config folder.
    login: str = ""  # A checksum of who is logged in. It is empty if the client does not say.

    @property
    def key(self) -> str:
        return f"{self.provider}:{self.name}"


class Figure(NamedTuple):
    """What a client reported of one window."""

    percent: float
    resets_at: float | None


class Reading(NamedTuple):
    """A figure that Tower accepted."""

    percent: float
    resets_at: float | None
    seen_at: float  # When the request that brought the figure began.
    trail: Trail = ()  # The forecast measures the pace over these steps.


class Refusal(NamedTuple):
    """The vendor rejected a request, and will reject more until `resets_at`."""

    limit: str  # A window, or the vendor's name for another limit.
    resets_at: float
    seen_at: float
    model: str | None = None  # Set if the limit is one model's own.
    by_default: bool = False  # That model was the client's own choice.
    ended: tuple[str | None, ...] = ()  # The other models whose sessions this refusal ended.

    def binds(self, model: str | None) -> bool:
        """Return whether an agent with this model has to wait. None means the client's own choice."""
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


# The names of windows


def model_window(model: str) -> str:
    """Return the name of a model's own weekly window."""
    return f"{SEVEN_DAY}:{model.lower()}"


def is_model_window(window: str) -> bool:
    return without_pool(window) == SEVEN_DAY and pool_of(window) is not None


def pool_of(window: str) -> str | None:
    """Return the model that has this window to itself, or None for a window of the whole account."""
    _, _, pool = window.partition(":")
    return pool or None


def without_pool(window: str) -> str:
    """Return the window's name without its pool. Unlike `period_of`, this takes any vendor's name."""
    name, _, _ = window.partition(":")
    return name


def period_of(window: str) -> Period:
    """Return the period of an account's or a model's window. Any other name raises ValueError."""
    name = without_pool(window)
    for period in PERIODS:
        if period == name:
            return period
    raise ValueError(f"the window {window!r} has no known period")


def label(window: str) -> str:
    """Return the window's name for a reader: `5-hour`, `weekly` or `Fable weekly`."""
    period_label = LABELS[period_of(window)]
    pool = pool_of(window)
    return f"{pool.capitalize()} {period_label}" if pool else period_label


def counts_for(window: str, model: str | None) -> bool:
    """Return whether a request to `model`, an id or an alias, counts against this window."""
    pool = pool_of(window)
    if pool is None:
        return True
    return model is not None and pool in model.lower()


def with_usual_windows(windows: Iterable[str]) -> list[str]:
    """Return the 5-hour and weekly windows, followed by the models' own windows among `windows`."""
    model_windows = sorted(window for window in windows if is_model_window(window))
    return [*WINDOWS, *model_windows]


# Figures and readings


def figure(percent: object, resets_at: object) -> Figure | None:
    """Return a figure made from untrusted values, or None if the percentage makes no sense."""
    used = as_number(percent)
    if used is None or not 0 <= used <= _HIGHEST_PLAUSIBLE_PERCENT:
        return None
    return Figure(percent=min(FULL, round(float(used), 2)), resets_at=times.parse(resets_at))


def percent_text(percent: float) -> str:
    """Return `62%`. It rounds down, so that a level is never shown before it is reached."""
    return f"{int(percent)}%"


def ends_at(window: str, reading: Reading) -> float:
    """Return when the reading stops being true: at its reset, or else a whole period after it was seen."""
    if reading.resets_at:
        return reading.resets_at
    return reading.seen_at + LENGTHS[period_of(window)]


def current(readings: dict[str, Reading], now: float) -> dict[str, Reading]:
    """Return the readings that still hold. A window that is not among them is UNKNOWN."""
    return {window: reading for window, reading in readings.items() if now < ends_at(window, reading)}


def for_model(readings: dict[str, Reading], model: str | None) -> dict[str, Reading]:
    """Return the readings without those of other models' windows."""
    return {window: reading for window, reading in readings.items() if counts_for(window, model)}


def refusals_in_force(refusals: list[Refusal], readings: dict[str, Reading]) -> list[Refusal]:
    """Return the refusals that no later reading disproves. Vendors sometimes reset a window early."""
    return [refusal for refusal in refusals if not _disproves(readings.get(refusal.window), refusal)]


def _disproves(reading: Reading | None, refusal: Refusal) -> bool:
    if reading is None:
        return False
    is_later = reading.seen_at > refusal.seen_at + _SAME_REPLY_SECONDS
    return is_later and reading.percent < FULL
