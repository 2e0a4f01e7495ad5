"""One seeded night. The supervisor and its files are real; the clock, clients and models are not."""

from __future__ import annotations

import math
import os
import random
import signal
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from tower.clients.agent import Launch, Setup
from tower.core import events
from tower.core.loop_terms import Terms
from tower.core.quota import FIVE_HOUR, SEVEN_DAY, Account, Figure, Reading
from tower.core.times import DAY, HOUR, MINUTE
from tower.loop import start
from tower.loop.host import Host
from tower.loop.options import LoopRequest
from tower.project import folder, runs

EVENING, LENGTH, MARGIN, PAUSE_AT, POINT = 1_800_000_000, 12 * HOUR, 60, 95, 450_000
_POLL = 0.25
Happenings = Iterator[events.Event | None]


class Killed(BaseException):
    """kill -9, or the power goes."""


@dataclass
class Vendor:
    """A subscription as it really is, and as an `Agent`. `told` holds what the loop has been shown of it."""

    name: str
    used: float
    resets_at: float
    weekly: float
    extra_usage: bool
    title = guidance = "Simulated"
    reports_cost, account_variable = False, ""
    model: str | None = "opus"
    model_wall: float = 0
    told: dict[str, float] = field(default_factory=dict)
    pending: list[events.Event] = field(default_factory=list)

    def inspect(self) -> list[str]:
        return []

    def billing(self) -> None:
        return None

    def account(self) -> Account:
        return Account(self.name, "default")

    def readings(self) -> dict[str, Reading]:
        return {}

    def own_rules(self) -> None:
        return None

    def launch(self, terms: Terms, budget: float | None) -> Launch:
        return Launch([self.name], terms.environment(), self)

    def take(self, line: bytes) -> Iterable[events.Event]:
        return [self.pending.pop()]

    def poll(self) -> Iterable[events.Event]:
        return []


@dataclass
class Process:
    happenings: Happenings
    vendor: Vendor | None = None
    status: int | None = None
    errors: str = ""
    stopped: bool = False
    input: bytes = b""

    def write(self, data: bytes) -> None:
        self.input += data

    def close_input(self) -> None:
        pass

    def lines(self) -> Iterator[bytes | None]:
        for event in self.happenings:
            if event and self.vendor:
                self.vendor.pending.append(event)
            yield b"{}" if event else None
            wall = event.wall if isinstance(event, events.Overdrawn) else event
            if isinstance(wall, events.Refused) and self.vendor:
                self.vendor.told[f"refused {wall.limit}"] = wall.resets_at or 0
            if self.stopped:
                return

    def stop(self, number: signal.Signals) -> None:
        self.stopped = True


class World(Host):
    def __init__(self, seed: int, project: Path, names: list[str]) -> None:
        self.dice = dice = random.Random(seed)
        self.project, self.counts = project, Counter[str]()
        self.wall, self.awake = float(EVENING), 0.0
        self.work_left = dice.choice([15, 40, 1000])
        self.endless = self.work_left == 1000
        self.checked = dice.random() < 0.7
        self.vendors = {
            name: Vendor(
                name,
                dice.uniform(0, 90),
                EVENING + dice.randrange(5 * HOUR),
                dice.uniform(0, 80),
                dice.random() < 0.3,
            )
            for name in ("first", "second")
        }
        self.names, self.handoffs, self.idle = names, list[str](), list[float]()
        self._waiting_since, self._slept = math.inf, False

    def chance(self, odds: float, what: str) -> bool:
        happens = self.dice.random() < odds
        self.counts[what] += happens
        return happens

    def now(self) -> float:
        return self.wall

    def tick(self) -> float:
        return self.awake

    def nap(self, at_most: float) -> None:
        """Many polls at once, since nothing can change between them."""
        self._waiting_since = min(self._waiting_since, self.wall)
        self._pass(min(at_most, HOUR) + self.dice.uniform(0, _POLL))

    def _pass(self, seconds: float) -> None:
        self.wall, self.awake = self.wall + seconds, self.awake + seconds
        if self.chance(0.01, "clock jumps"):
            self.wall += self.dice.choice([-10 * MINUTE, 3 * MINUTE, HOUR])
            self._slept = True
        if self.chance(0.005, "kills"):
            raise Killed

    def agent(self, name: str, setup: Setup) -> Vendor:
        return self.vendors[name]

    @contextmanager
    def start(self, argv: list[str], env: dict[str, str], cwd: str, record: str) -> Iterator[Process]:
        if argv[0] not in self.vendors:
            yield Process(iter(()), status=int(self.work_left > 0))
            return
        vendor = self.vendors[argv[0]]
        free_at = max(vendor.told.values(), default=0)
        self.counts["sessions"] += 1
        self.counts["starts against a known wall"] += self.wall < free_at + MARGIN
        if self._waiting_since < free_at and not self._slept:
            self.idle.append(self.wall - free_at)
            vendor.told.clear()
        self._waiting_since, self._slept = math.inf, False
        last_handoff = self.handoffs[-1] if self.handoffs else ""
        process = Process(self._session(vendor), vendor)
        yield process
        self.counts["handoffs lost"] += last_handoff.encode() not in process.input

    def _session(self, vendor: Vendor) -> Happenings:
        deaf, context = self.chance(0.25, "deaf models"), 0
        while True:
            if self.chance(0.02, "API faults"):
                yield events.Finished(events.PASSING, "529")
                return
            if self.chance(0.01, "crashes"):
                return
            while self.chance(0.005, "hangs"):
                self._pass(31 * MINUTE)
                yield None
            if wall := self._wall(vendor):
                yield from self._meet(vendor, wall)
                return
            context += self.dice.randrange(20_000, 90_000)
            yield events.Replied(context, POINT)
            yield from self._measure(vendor)
            self._work()
            yield events.Returned()
            asked = max(vendor.used, vendor.weekly) >= PAUSE_AT or context >= 0.85 * POINT
            if self.work_left <= 0 or (asked and not deaf):
                yield from self._end()
                return

    def _wall(self, vendor: Vendor) -> events.Refused | None:
        if self.wall >= vendor.resets_at:
            vendor.used, vendor.resets_at = 0, int(self.wall) + 5 * HOUR
        if self.dice.random() < 0.002:
            vendor.model_wall = int(self.wall) + self.dice.choice([2 * HOUR, 2 * DAY])
        if vendor.weekly >= 100:
            return events.Refused(SEVEN_DAY, EVENING + 3 * DAY)
        if vendor.used >= 100:
            return events.Refused(FIVE_HOUR, vendor.resets_at)
        return (
            events.Refused("seven_day_opus", vendor.model_wall, "opus")
            if self.wall < vendor.model_wall
            else None
        )

    def _meet(self, vendor: Vendor, wall: events.Refused) -> Happenings:
        self.counts["walls"] += 1
        billed = vendor.extra_usage and wall.model is None
        yield events.Overdrawn(wall) if billed else wall
        self.counts["requests after the first sign of a bill"] += billed
        yield events.Finished(events.PASSING, "limit")

    def _measure(self, vendor: Vendor) -> Happenings:
        spent = self.dice.uniform(1, 8)
        vendor.used, vendor.weekly = vendor.used + spent, vendor.weekly + spent / 12
        figures = {
            FIVE_HOUR: Figure(min(100, vendor.used), vendor.resets_at),
            SEVEN_DAY: Figure(min(100, vendor.weekly), EVENING + 3 * DAY),
        }
        vendor.told = {}
        yield events.Measured(figures)
        vendor.told = {name: it.resets_at or 0 for name, it in figures.items() if it.percent >= PAUSE_AT}

    def _work(self) -> None:
        self.work_left -= 1
        (self.project / "work.txt").write_text(str(self.work_left))
        self.counts["seconds worked"] += (seconds := self.dice.randrange(2 * MINUTE, 8 * MINUTE))
        self._pass(seconds)

    def _end(self) -> Happenings:
        handoff = f"- [ ] {self.work_left} steps, as of {self.awake}"
        if self.chance(0.05, "torn writes"):
            (self.project / folder.HANDOFF).write_text(handoff[: self.dice.choice([0, 5])])
            return
        (self.project / folder.HANDOFF).write_text(handoff)
        self.handoffs.append(handoff)
        lie = self.checked and self.work_left > 0 and self.chance(0.15, "lies")
        word = "done.\r\n" if lie or self.work_left <= 0 else self.dice.choice(["CONTINUE", "I am not DONE"])
        (self.project / folder.SIGNAL).write_text(word)
        yield events.Returned()
        yield events.Finished()


def night(seed: int, names: list[str], scratch: Path) -> World:
    """`scratch` is an empty folder."""
    (scratch / "project" / folder.NAME).mkdir(parents=True)
    (scratch / "project" / folder.SIGNAL).write_text("DONE")  # Yesterday's.
    world, replace = World(seed, scratch / "project", names), os.replace

    def replace_or_die(aside: str, path: str) -> None:
        if world.chance(0.002, "torn writes"):
            raise Killed
        replace(aside, path)

    env = {"HOME": str(scratch), "TOWER_STATE_DIR": str(scratch / "state"), "TZ": "UTC"}
    with mock.patch.dict(os.environ, env, clear=True), mock.patch("os.replace", replace_or_die):
        status = _until_morning(world)
        place = runs.RunStore.of(str(world.project))
    kept = "\n".join(path.read_text() for path in Path(place.path).rglob("*.md"))
    world.counts["handoffs"] += len(world.handoffs)
    world.counts["handoffs lost"] += sum(handoff not in kept for handoff in world.handoffs)
    world.counts["false DONE"] += status == 0 and world.work_left > 0
    world.counts[f"exit {status}"] += 1
    return world


def _until_morning(world: World) -> int:
    """After a kill the loop is started again, with a torn journal, and perhaps with /tmp emptied."""
    while True:
        left = max(1, EVENING + LENGTH - world.wall)
        flags = {"agents": world.names, "check": "check" * world.checked, "max_time": left}
        try:
            return start.run(LoopRequest(str(world.project), "Work", flags), lambda _: None, world).status
        except Killed:
            with open(runs.RunStore.of(str(world.project)).journal, "a") as journal:
                journal.write('{"version": 1, "at": "20')
            if world.chance(0.5, "reboots"):
                Path(os.environ["TOWER_STATE_DIR"], "state.json").unlink(missing_ok=True)
                for vendor in world.vendors.values():
                    vendor.told = {name: at for name, at in vendor.told.items() if name.startswith("refused")}
