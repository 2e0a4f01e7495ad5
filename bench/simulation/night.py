"""One seeded night: the real loop on a simulated machine, started again whenever it is killed."""

from __future__ import annotations

import errno
import os
import random
import shutil
import string
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from bench.simulation.client import Client, Process, SimulatedAgent
from bench.simulation.counts import Counts, Hazard
from bench.simulation.scorer import Scorer
from bench.simulation.world import (
    CRITICAL_AT,
    IDLE_TIMEOUT,
    PAUSE_AT,
    RESET_MARGIN,
    Deadline,
    Failure,
    Killed,
    World,
)
from tower.clients.agent import Setup
from tower.core.times import HOUR, MINUTE
from tower.loop import start
from tower.loop.host import Host
from tower.loop.options import LoopRequest
from tower.project import folder, journal
from tower.project.runs import RunStore
from tower.store import paths

_ALONE = ["first"]
_RELAY = ["first", "second"]
_IN_MEMORY = "/dev/shm"
_LONGEST_OVERSLEEP = 0.25
_ODDS_OF_A_KILL_IN_A_WRITE = 0.003


class Night(NamedTuple):
    """What came of a night."""

    counts: Counts
    status: int
    delays_after_a_reset: list[float]


def play(number: int) -> Night:
    """Play a night. An even number has one agent, and the next has the same seed and a relay of two."""
    seed, is_relay = divmod(number, 2)
    with _scratch_project() as project:
        world = World(seed, project)
        machine = _Machine(world, _RELAY if is_relay else _ALONE)
        with _killing_in_writes(world, seed):
            status = machine.run_until_morning()
    return Night(world.counts, status, machine.scorer.delays_after_a_reset)


class _Machine(Host):
    def __init__(self, world: World, agents: list[str]) -> None:
        self.scorer = Scorer(world, agents)
        self._world = world
        self._agents = {name: SimulatedAgent(name, world) for name in agents}
        self._last_agent = agents[0]
        self._store = RunStore.of(str(world.project))

    def run_until_morning(self) -> int:
        """Return the exit status of the loop that ends by itself."""
        while True:
            try:
                status = start.run(self._request(), self._read_output, self).status
            except Killed:
                self._recover()
                continue
            kept = [path.read_text("utf-8") for path in Path(self._store.path).rglob("*.md")]
            self.scorer.see_exit(status, self._last_agent, "\n".join(kept))
            return status

    def now(self) -> float:
        return self._world.now

    def tick(self) -> float:
        return self._world.tick

    def nap(self, at_most: float) -> None:
        """Take many naps at once, since nothing can change between them."""
        oversleep = self._world.dice.uniform(0, _LONGEST_OVERSLEEP)
        self._world.advance(min(at_most, HOUR) + oversleep)

    def agent(self, name: str, setup: Setup) -> SimulatedAgent:
        return self._agents[name]

    @contextmanager
    def start(self, argv: list[str], env: dict[str, str], cwd: str, record: str) -> Iterator[Process]:
        """Start a session, or else the check, which passes if no work is left."""
        agent = self._agents.get(argv[0])
        if agent is None:
            yield Process(status=int(self._world.steps_left > 0))
            return
        self._last_agent = agent.name
        self.scorer.see_start(agent.name)
        failure = agent.subscription.failure_to_start()
        if failure is Failure.CLIENT_MISSING:
            self.scorer.see_end()
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), agent.name)
        yield Client(agent, env, failure, self._world, self.scorer)
        self.scorer.see_end()

    def _request(self) -> LoopRequest:
        """Return the command that runs the loop from now until the morning, and set the deadline by it."""
        world = self._world
        seconds_left = max(1, world.morning - world.now)
        deadline = world.now + seconds_left
        world.deadline = Deadline(deadline, last_minutes_from=deadline - min(5 * MINUTE, seconds_left / 3))
        flags = {
            "agents": list(self._agents),
            "check": "true" if world.has_check else "",
            "max_time": seconds_left,
            "pause_at": PAUSE_AT,
            "weekly_pause_at": PAUSE_AT,
            "critical_at": CRITICAL_AT,
            "reset_margin": RESET_MARGIN,
            "idle_timeout": IDLE_TIMEOUT,
        }
        return LoopRequest(str(world.project), "Work", flags)

    def _read_output(self, entry: journal.JournalEntry) -> None:
        """Notice when a relay leaves an agent out, which only the loop's own words show."""
        for name in self._agents:
            if isinstance(entry.event, journal.Remark) and entry.event.text.startswith(f"{name} is left out"):
                self.scorer.see_agent_given_up(name)

    def _recover(self) -> None:
        """Leave the files as a kill does. A reboot also empties the whole state folder."""
        world = self._world
        world.last_upset = world.tick
        self.scorer.see_kill()
        with open(self._store.journal, "a") as file:
            file.write('{"version": 1, "at": "20')
        if world.happens(Hazard.REBOOT, 0.5) and os.path.exists(paths.state_dir()):
            shutil.rmtree(paths.state_dir())


@contextmanager
def _scratch_project() -> Iterator[Path]:
    """Yield a project that still has yesterday's DONE, in a home and an environment of its own."""
    with scratch_home() as home:
        project = home / "project"
        (project / folder.NAME).mkdir(parents=True)
        (project / folder.SIGNAL).write_text("DONE")
        yield project


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Yield an empty home, in memory if that can be, with an environment of its own."""
    parent = _IN_MEMORY if os.path.isdir(_IN_MEMORY) else None
    with tempfile.TemporaryDirectory(dir=parent) as home:
        env = {"HOME": home, "TOWER_STATE_DIR": os.path.join(home, "state"), "TZ": "UTC"}
        with mock.patch.dict(os.environ, env, clear=True), mock.patch("tempfile.tempdir", home):
            yield Path(home)


@contextmanager
def _killing_in_writes(world: World, seed: int) -> Iterator[None]:
    """Sometimes kill the loop just before it renames a file into place, and sometimes just after.

    The dice go by the file and the time, so that one more write in the loop leaves most nights as they were.
    """
    real_replace = os.replace

    def kill_perhaps(moment: str, target: str) -> None:
        name = os.path.basename(target).lstrip(string.digits)  # A message is named by the real clock.
        dice = random.Random(f"{seed} {moment} {name} {world.tick} {world.counts[Hazard.KILL_IN_A_WRITE]}")
        if dice.random() < _ODDS_OF_A_KILL_IN_A_WRITE / 2:
            world.counts[Hazard.KILL_IN_A_WRITE] += 1
            raise Killed

    def replace(source: str, target: str) -> None:
        kill_perhaps("before", target)
        real_replace(source, target)
        kill_perhaps("after", target)

    with mock.patch("os.replace", replace):
        yield
