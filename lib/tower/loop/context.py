"""What the steps of a running loop have in common."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from tower.clients.agent import Agent
from tower.core.errors import Status
from tower.loop import outcome
from tower.loop.handoffs import HandoffStore
from tower.loop.host import Host
from tower.loop.limits import AgentLimits
from tower.loop.options import Options
from tower.loop.outcome import RunOutcome
from tower.loop.repository import Tree
from tower.project import journal, runs


@dataclass
class LoopContext:
    run: runs.Run
    place: runs.RunStore
    options: Options
    agents: list[Agent]
    host: Host
    show: Callable[[journal.JournalEntry], None]
    tally: outcome.Tally = field(default_factory=outcome.Tally)

    def __post_init__(self) -> None:
        self.desk = HandoffStore(self.run.project, self.place)
        self.tree = Tree(self.run.project)
        self.ledger = AgentLimits(self.agents)
        self.deadline = self.options.deadline(self.host.now())

    def log(self, event: str, **facts: object) -> None:
        entry = journal.JournalEntry(self.host.now(), event, facts)
        self.show(entry)
        journal.add(self.place.journal, entry)

    def enter(self, state: str, until: float | None = None) -> None:
        self.run.state, self.run.waiting_until = state, until
        self.place.save(self.run)

    def interruption(self) -> RunOutcome | None:
        number = self.host.interrupted
        return RunOutcome(runs.STOPPED, f"The loop got {number.name}.", 128 + number) if number else None

    def cut_short(self) -> RunOutcome | None:
        """What ends the night even in the middle of a session."""
        late = self.host.now() >= self.deadline[0]
        return self.interruption() or (
            RunOutcome(runs.STOPPED, f"{self.deadline[1]} was reached.", Status.CAPPED) if late else None
        )

    def asked_to_stop(self) -> RunOutcome | None:
        asked = os.path.exists(self.place.stop_request)
        return (
            RunOutcome(runs.STOPPED, "You asked for it with `tower stop`.", Status.CAPPED) if asked else None
        )
