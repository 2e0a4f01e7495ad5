"""What the loop tells the hooks of a session that it starts, through the environment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tower.core import loose
from tower.core.quota import FIVE_HOUR, SEVEN_DAY

SESSION_VARIABLE = "TOWER_LOOP_SESSION"
LEVELS_VARIABLE = "TOWER_LOOP_LEVELS"


class Levels(NamedTuple):
    """The percentages at which a session has to write its handoff and end."""

    five_hour: float
    seven_day: float
    context: float

    def of(self, window: str) -> float:
        return {FIVE_HOUR: self.five_hour, SEVEN_DAY: self.seven_day}[window]


class Terms(NamedTuple):
    """`mark` is the agent's name, a colon, and a word that no other session has."""

    mark: str
    levels: Levels

    def environment(self) -> dict[str, str]:
        return {SESSION_VARIABLE: self.mark, LEVELS_VARIABLE: str(list(self.levels))}


def read(env: Mapping[str, str], agent: str) -> Terms | None:
    """The terms that a client of this kind inherited. A nested client inherits them too."""
    mark = env.get(SESSION_VARIABLE, "")
    if not mark.startswith(f"{agent}:"):
        return None
    given = loose.items(loose.parse(f'{{"levels": {env.get(LEVELS_VARIABLE)}}}').get("levels"))
    levels = [level for level in map(loose.number, given) if level]
    return Terms(mark, Levels(*levels)) if len(levels) == len(Levels._fields) else None
