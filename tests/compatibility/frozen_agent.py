"""An agent written to the interface of release c5ac635. Do not edit it to follow a change in Tower.

It uses every member and every event of that interface. Its client is a shell script, given after `--`,
which prints one word from `_events` on each line. Variables that begin with FROZEN_ set its other answers.
"""

from __future__ import annotations

import json
import os
import signal
import time

from tower.clients.agent import Agent, Launch, Reader, Setup, require, values
from tower.core import events, quota
from tower.core.errors import Status, TowerError
from tower.core.loop_terms import Terms
from tower.core.quota import Account, Figure, Reading

DAY = 86400


def _events() -> dict[str, events.Event]:
    tomorrow = time.time() + DAY
    return {
        "alive": events.Event(),
        "replied": events.Replied(1000, 100_000),
        "replied-critical": events.Replied(context=90_000, point=100_000),
        "said": events.Said(text="Frozen last words"),
        "called": events.Called(tool="Hammer", detail="a nail"),
        "returned": events.Returned(),
        "compacted": events.Compacted(),
        "measured": events.Measured({quota.FIVE_HOUR: Figure(percent=87, resets_at=tomorrow)}),
        "measured-full": events.Measured(figures={quota.SEVEN_DAY: quota.figure(99, tomorrow)}),
        "refused": events.Refused("monthly", tomorrow, "icy", False),
        "overdrawn": events.Overdrawn(
            wall=events.Refused(limit=quota.FIVE_HOUR, resets_at=tomorrow, model=None, by_default=False)
        ),
        "billed": events.Billed(source="FROZEN_KEY"),
        "retrying": events.Retrying(),
        "denied": events.Denied(what="Saw: a plank", remedy="--allow saw"),
        "finished": events.Finished(),
        "finished-for-now": events.Finished(None, "", None, True),
        "finished-with-cost": events.Finished(fault=None, message="Bye", cost=0.25, more_to_come=False),
        "failed-passing": events.Finished(events.PASSING, "Overloaded"),
        "failed-login": events.Finished(events.LOGIN, "Logged out"),
        "failed-budget": events.Finished(events.BUDGET, "Spent"),
        "failed-other": events.Finished(events.OTHER, "Broken"),
    }


class Words:
    """Reads words from the client's output, and from a file that the client may leave."""

    def __init__(self, side_file: str) -> None:
        self._side_file = side_file

    def take(self, line: bytes) -> list[events.Event]:
        if not line:
            return []
        return [_events()[line.decode()]]

    def poll(self) -> list[events.Event]:
        if not os.path.exists(self._side_file):
            return []
        os.unlink(self._side_file)
        return [events.Called("Poll", "a side file")]


class Frozen:
    name = "frozen"
    title = "Frozen"
    account_variable = "FROZEN_HOME"
    reports_cost = True
    guidance = "Frozen guidance."

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        models = values(setup.arguments, "--model")
        self.model = models[-1] if models else None

    def inspect(self) -> list[str]:
        require(os.environ.get("FROZEN_PROGRAM", "sh"), "install it")
        if "FROZEN_LOGGED_OUT" in os.environ:
            raise TowerError("Frozen is logged out", hint="log in", status=Status.NO_SUBSCRIPTION)
        return ["Frozen warning."]

    def billing(self) -> str | None:
        return "FROZEN_KEY" if "FROZEN_KEY" in os.environ else None

    def account(self) -> Account | None:
        return Account(provider=self.name, name=os.environ.get(self.account_variable, "default"))

    def readings(self) -> dict[str, Reading]:
        if "FROZEN_USED" not in os.environ:
            return {}
        now = time.time()
        return {quota.SEVEN_DAY: Reading(float(os.environ["FROZEN_USED"]), now + DAY, now)}

    def own_rules(self) -> list[str] | None:
        return [os.path.join(self._setup.project, "AGENTS.md")]

    def launch(self, terms: Terms, budget: float | None) -> Launch:
        side_file = os.path.join(self._setup.private, "frozen-side-file")
        levels = terms.levels
        given = {
            "check": self._setup.check,
            "budget": budget,
            "mark": terms.mark.partition(":")[0],
            "levels": [levels.five_hour, levels.seven_day, levels.context, levels.may_bill],
        }
        env = os.environ | terms.environment() | {"GIVEN": json.dumps(given), "SIDE_FILE": side_file}
        reader: Reader = Words(side_file)
        script = self._setup.arguments[0]
        return Launch(argv=["sh", "-c", script], env=env, reader=reader, stop_signal=signal.SIGUSR1)


def make(setup: Setup) -> Agent:
    return Frozen(setup)
