"""The kinds of value that `tower loop`'s flags take."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress

import click

from tower.clients import agent
from tower.loop import options


class _Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A value that `parse` reads. Where `off` is given, "off" stands for it."""

    def __init__(self, name: str, parse: Callable[[str], object], off: object = None) -> None:
        self.name, self._parse, self._off = name, parse, off

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._off if self._off is not None and value.lower() == options.OFF else self._parse(value)
        except ValueError as error:
            self.fail(f"{error}, not {value!r}", param, ctx)


def _within(kind: type[float], least: float, most: float, expected: str) -> Callable[[str], float]:
    def parse(word: str) -> float:
        with suppress(ValueError):
            if least <= (number := kind(word.strip("%$"))) <= most:
                return number
        raise ValueError(f"expected {expected}")

    return parse


def _lasting(word: str) -> float:
    if not (seconds := options.duration(word)):
        raise ValueError("expected more than no time")
    return seconds


def _agents(word: str) -> list[str]:
    names = [name.strip().lower() for name in word.split(",")]
    if len(set(names) & set(agent.names())) != len(names):
        raise ValueError(f"expected any of {', '.join(agent.names())}, once each, joined by commas")
    return names


PERCENT = _Parsed("percent", _within(float, 1, 100, "a number from 1 to 100"))
DURATION = _Parsed("duration", options.duration)
COUNT = _Parsed("count", _within(int, 1, math.inf, "a whole number from 1"), off=0)
DOLLARS = _Parsed("dollars", _within(float, 0.001, 10**6, "an amount above 0"), off=0)
TIMEOUT = _Parsed("duration", _lasting)
TIME_LIMIT = _Parsed("duration", _lasting, options.OFF)
TIME_OF_DAY = _Parsed("hh:mm", options.time_of_day, options.OFF)
AGENTS = _Parsed("names", _agents)
