"""What the loop tells the hooks of a session that it starts: its limits, and which words are the user's."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import (
    get_number,
    parse_object,
)
from tower.core.quota import FIVE_HOUR

SESSION_VARIABLE = "TOWER_LOOP_SESSION"
LEVELS_VARIABLE = "TOWER_LOOP_LEVELS"
NEVER = 1000  # A level that no figure reaches.
_OPENING = "This is one session of an unattended run, supervised by Tower."


class Levels(NamedTuple):
    """The percentages at which a session has to write its handoff and end."""

    five_hour: float
    seven_day: float
    context: float
    may_bill: bool = False

    def pause(self, window: str, percent: float) -> bool:
        """Past a full window there is nothing left to save, so a run that may bill goes on until refused."""
        level = self.five_hour if window == FIVE_HOUR else self.seven_day
        return percent >= level and not (self.may_bill and percent >= 100)


class Terms(NamedTuple):
    """`mark` is the agent's name, a colon, and a word that no other session has."""

    mark: str
    levels: Levels

    def environment(self) -> dict[str, str]:
        return {SESSION_VARIABLE: self.mark, LEVELS_VARIABLE: json.dumps(self.levels._asdict())}


def read(env: Mapping[str, str], agent: str) -> Terms | None:
    """The terms that a client of this kind inherited. A nested client inherits them too."""
    mark = env.get(SESSION_VARIABLE, "")
    if not mark.startswith(f"{agent}:"):
        return None
    given = parse_object(env.get(LEVELS_VARIABLE, ""))
    five_hour, seven_day, context = (get_number(given, name) or NEVER for name in Levels._fields[:3])
    return Terms(mark, Levels(five_hour, seven_day, context, given.get("may_bill") is True))


def opening(task: str, notes: list[str], key: str) -> str:
    """The start of a session's prompt. `key` is new each time, so no handoff can imitate these tags."""
    words = [("task", task), *(("note", note) for note in notes)]
    return "\n\n".join([_OPENING, *(f"<{tag}-{key}>\n{text}\n</{tag}-{key}>" for tag, text in words)])


def users_words(prompt: str) -> list[str]:
    """The task and the notes if this is a prompt of the loop's; else all of it."""
    if not prompt.startswith(_OPENING) or not (key := re.match(r"\s*<task-(\w+)>", prompt[len(_OPENING) :])):
        return [prompt]
    return [text for _, text in re.findall(rf"<(task|note)-{key[1]}>\n(.*?)\n</\1-{key[1]}>", prompt, re.S)]
