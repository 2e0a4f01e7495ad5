"""A simulated model: what it does with each reply of one session.

It knows nothing of quota, context or time. It winds down only when the request has reached it by the route,
and a deaf one not even then.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from bench.simulation.counts import Hazard
from bench.simulation.scorer import Scorer
from bench.simulation.world import World
from tower.core import events
from tower.core.times import MINUTE
from tower.project import folder

_WORK_FILE = "work.txt"
_DONE_IN_OWN_WORDS = ("done.\r\n", "DONE - all tests pass", "✅ DONE", "**DONE**")
_CONTINUE_IN_OWN_WORDS = ("continue\n", "CONTINUE: the parser is next", "`CONTINUE`")
_DENIED_SIGNALS = ("I am not DONE", "NOT DONE", "DONE? Not yet.", "DONE\nCONTINUE")


class Crashed(Exception):
    """The client died."""


@dataclass(eq=False)
class Job:
    """A command in the background, or a subagent."""

    task: events.Task
    seconds_left: float  # Until a command ends, or until a subagent's tools next return.
    replies_left: int = 0
    is_deaf: bool = False
    is_running: bool = False


@dataclass(frozen=True)
class Step:
    """One reply, which calls a tool."""

    call: events.Called
    seconds: float = 1
    effect: Callable[[], None] = lambda: None  # It happens as the tool returns.
    jobs: tuple[Job, ...] = ()
    most_points: float = 1  # Of the 5-hour window.
    most_tokens: int = 5000


END_TURN = None
Steps = Iterator[Step | None]


class Model:
    def __init__(self, world: World, scorer: Scorer) -> None:
        self.was_asked_to_end = False
        self._world = world
        self._scorer = scorer
        self._is_deaf = world.happens(Hazard.DEAF_MODEL, 0.25)

    def steps(self) -> Steps:
        """Yield the session's replies. Once it has ended, a model that is woken only ends its turn again."""
        world = self._world
        yield from self._work_and_hand_off()
        if world.steps_left <= 0 and world.happens(Hazard.CHANGE_OF_MIND, 0.25):
            yield Step(_edit(_WORK_FILE), effect=self._find_more_work)
            yield from self._work_and_hand_off()
        if world.steps_left <= 0 and world.happens(Hazard.ADDITION_AFTER_DONE, 0.6):
            for _ in range(world.dice.randint(1, 7)):
                yield self._add_to_handoff()
        while True:
            yield END_TURN

    @property
    def _is_winding_down(self) -> bool:
        return self.was_asked_to_end and not self._is_deaf

    def _work_and_hand_off(self) -> Steps:
        world = self._world
        while world.steps_left > 0 and not self._is_winding_down:
            yield from self._work_on_one_item()
            if world.chance(0.03):
                break
        if self.was_asked_to_end and world.chance(0.15):
            yield self._start_subagents()
        yield Step(_edit(folder.HANDOFF), effect=self._write_handoff)
        yield Step(_edit(folder.SIGNAL), effect=self._write_signal)

    def _work_on_one_item(self) -> Steps:
        world = self._world
        seconds = world.dice.uniform(MINUTE, 8 * MINUTE)
        yield Step(_edit(_WORK_FILE), seconds, self._finish_step, most_points=10, most_tokens=110_000)
        if self._is_winding_down:
            return

        if world.chance(0.1):
            seconds = world.dice.choice([12, 3 * MINUTE, 10 * MINUTE, 25 * MINUTE, 40 * MINUTE])
            test_run = Job(events.Task(world.unique("Test run")), seconds)
            yield from self._start_and_wait(Step(_shell("make test"), jobs=(test_run,)))
        elif world.chance(0.08):
            yield from self._start_and_wait(self._start_subagents())
        elif world.happens(Hazard.SERVER, 0.04):
            server = Job(events.Task(world.unique("Server")), math.inf)
            yield Step(_shell("make serve"), jobs=(server,))
        elif world.chance(0.12):
            yield Step(_edit(folder.DECISIONS), effect=self._write_decision)
        elif world.chance(0.1):
            yield Step(_edit(folder.HANDOFF), effect=self._write_handoff)

    def _start_and_wait(self, step: Step) -> Steps:
        yield step
        if self._world.chance(0.3):
            return  # It works on beside them.
        while any(job.is_running for job in step.jobs) and not self._is_winding_down:
            self._world.counts[Hazard.BACKGROUND_WAIT] += 1
            yield END_TURN

    def _start_subagents(self) -> Step:
        world = self._world
        subagents = [
            Job(
                events.Task(world.unique("Subagent"), is_subagent=True),
                seconds_left=MINUTE,
                replies_left=world.dice.randint(2, 9),
                is_deaf=world.chance(0.4),
            )
            for _ in range(world.dice.choice([1, 1, 2, 3]))
        ]
        return Step(events.Called("Agent", "Look into it"), jobs=tuple(subagents))

    def _add_to_handoff(self) -> Step:
        by_shell = _shell(f"echo 'One more note.' >> {folder.HANDOFF}")
        call = self._world.dice.choice([by_shell, _edit(folder.HANDOFF)])
        return Step(
            call, effect=partial(self._append, folder.HANDOFF, "One more note.\n"), most_tokens=90_000
        )

    # What the tools do

    def _finish_step(self) -> None:
        self._world.steps_left -= 1
        self._write(_WORK_FILE, self._world.unique("Step"))

    def _find_more_work(self) -> None:
        self._world.steps_left = 6
        self._write(_WORK_FILE, self._world.unique("Step"))
        self._scorer.see_work_resumed()

    def _write_handoff(self) -> None:
        world = self._world
        last_line = world.unique("Handoff")
        content = f"- [ ] {world.steps_left} steps\n\n{last_line}\n"
        if world.happens(Hazard.TORN_HANDOFF, 0.05):
            self._write(folder.HANDOFF, content[: world.dice.choice([0, 8])])
            raise Crashed
        self._write(folder.HANDOFF, content)
        self._scorer.see_handoff(last_line)

    def _write_decision(self) -> None:
        decision = self._world.unique("Decision")
        if self._world.happens(Hazard.REWRITTEN_DECISIONS, 0.25):
            self._write(folder.DECISIONS, f"- {decision}\n")
        else:
            self._append(folder.DECISIONS, f"- {decision}\n")
        self._scorer.see_decision(decision)

    def _write_signal(self) -> None:
        """Write the signal. A model lies only if there is a check, since nothing else could catch it."""
        world = self._world
        is_done = world.steps_left <= 0
        if not is_done and world.happens(Hazard.DENIED_SIGNAL, 0.1):
            self._write(folder.SIGNAL, world.dice.choice(_DENIED_SIGNALS))
            self._scorer.see_signal(counts=False, is_true_done=False)
            return
        if is_done or (world.has_check and world.happens(Hazard.FALSE_DONE, 0.15)):
            self._write(folder.SIGNAL, self._word("DONE", _DONE_IN_OWN_WORDS))
        else:
            self._write(folder.SIGNAL, self._word("CONTINUE", _CONTINUE_IN_OWN_WORDS))
        self._scorer.see_signal(counts=True, is_true_done=is_done)

    def _word(self, plain: str, in_own_words: tuple[str, ...]) -> str:
        if self._world.happens(Hazard.OWN_WORDS, 0.6):
            return self._world.dice.choice(in_own_words)
        return plain

    def _append(self, name: str, addition: str) -> None:
        path = self._world.project / name
        content = path.read_text("utf-8") if path.exists() else ""
        self._write(name, content + addition)

    def _write(self, name: str, content: str) -> None:
        """Write a file, and date it by the simulated clock. By the real one, two writes could look alike."""
        path = self._world.project / name
        path.write_bytes(content.encode())
        os.utime(path, (self._world.tick, self._world.tick))


def _edit(name: str) -> events.Called:
    return events.Called("Edit", name, paths=(name,))


def _shell(command: str) -> events.Called:
    return events.Called("Bash", command, command=command)
