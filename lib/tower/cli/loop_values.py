"""The kinds of value that `tower loop`'s flags take."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress

import click

from tower.clients import agent
from tower.loop import options


class _ParsedValue(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A value that `parse` reads, or rejects with `ValueError`.

    The word "off" gives `off`, if that is set.
    """

    def __init__(self, name: str, parse: Callable[[str], object], off: object = None) -> None:
        self.name = name
        self._parse = parse
        self._off = off

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        if self._off is not None and value.lower() == options.OFF:
            return self._off
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(f"{error}, not {value!r}", param, ctx)


def _number_parser(kind: type[float], least: float, most: float, expected: str) -> Callable[[str], float]:
    def parse(word: str) -> float:
        with suppress(ValueError):
            number = kind(word.strip("%$"))
            if least <= number <= most:
                return number
        raise ValueError(f"expected {expected}")

    return parse


def _parse_positive_duration(word: str) -> float:
    seconds = options.parse_duration(word)
    if seconds == 0:
        raise ValueError("expected a duration above 0")
    return seconds


def _parse_agents(word: str) -> list[str]:
    entries = [re.sub(r"\s*:\s*", ":", entry.strip().lower()) for entry in word.split(",")]
    known = agent.names()
    well_formed = re.compile(rf"(?:{'|'.join(known)})(?::\w[!-~]*)?")
    has_repeats = len(set(entries)) < len(entries)
    if has_repeats or not all(well_formed.fullmatch(entry) for entry in entries):
        raise ValueError(
            f"expected any of {', '.join(known)}, alone or with a model as in claude:opus, "
            "once each, joined by commas"
        )
    return entries


PERCENT = _ParsedValue("percent", _number_parser(float, 1, 100, "a number from 1 to 100"))
SHARE = _ParsedValue("percent", _number_parser(float, 0, 99, "a number from 0 to 99"), off=options.OFF)
LEAD = _ParsedValue("points", _number_parser(float, 0, 100, "a number from 0 to 100"), off=options.OFF)
POINTS = _ParsedValue("points", _number_parser(float, 1, 1000, "a number from 1 to 1000"), off=options.OFF)
COUNT = _ParsedValue("count", _number_parser(int, 1, math.inf, "a whole number from 1"), off=0)
DOLLARS = _ParsedValue("dollars", _number_parser(float, 0.001, 10**6, "an amount above 0"), off=0)
DURATION = _ParsedValue("duration", options.parse_duration)
TIMEOUT = _ParsedValue("duration", _parse_positive_duration)
TIME_LIMIT = _ParsedValue("duration", _parse_positive_duration, off=options.OFF)
TIME_OF_DAY = _ParsedValue("hh:mm", options.parse_time_of_day, off=options.OFF)
AGENTS = _ParsedValue("names", _parse_agents)
