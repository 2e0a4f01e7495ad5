"""What the loop knows of each agent's walls. It shares that with the hooks and with the next loop."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from tower.clients.agent import Agent
from tower.core import events, merge, times
from tower.core.quota import Figure, Reading, Refusal
from tower.loop import gate
from tower.store import paths, refusals, state


class Ledger:
    """Readings are also held in memory, so a state file that cannot be written costs only the notices."""

    def __init__(self, agents: list[Agent]) -> None:
        self._accounts = {agent.name: account for agent in agents if (account := agent.account())}
        self._own: dict[str, dict[str, Reading]] = {agent.name: {} for agent in agents}
        self._faults: Counter[str] = Counter()
        self._retry_at: dict[str, float] = {}
        self._costly: set[Refusal] = set()
        self._rechecked_at = 0.0

    def has_quota(self, agent: Agent) -> bool:
        return agent.name in self._accounts

    def readings(self, agent: Agent) -> dict[str, Reading]:
        account = self._accounts.get(agent.name)
        return _newest(state.load().readings(account), self._own[agent.name]) if account else {}

    def standing(self, agent: Agent, now: float) -> gate.Standing:
        latest = now + gate.LONGEST_BACKOFF  # The clock may have gone back.
        retry_at = self._retry_at[agent.name] = min(self._retry_at.get(agent.name, 0), latest)
        account = self._accounts.get(agent.name)
        # One that has just ended still has its margin.
        met = refusals.known(now - times.DAY).get(account, []) if account else []
        binding = [it for it in met if it.binds(agent.model) or it in self._costly]
        return gate.Standing(agent.title, self.readings(agent), binding, retry_at)

    def catch_up(self, agent: Agent) -> None:
        """Learn of the agent's use outside the loop."""
        fresh = {name: it for name, it in agent.readings().items() if it.seen_at > self._rechecked_at}
        self._own[agent.name] = _newest(fresh, self._own[agent.name])

    def measured(self, agent: Agent, figures: dict[str, Figure], now: float) -> None:
        self._own[agent.name] = merge.believe(self._own[agent.name], figures, now)
        if account := self._accounts.get(agent.name):
            with suppress(state.Busy, paths.UnusableFolder), state.editing(now) as current:
                current.believe(account, figures, now)

    def refused(self, agent: Agent, wall: events.Refused, now: float, *, costly: bool) -> None:
        """A `costly` wall was passed for money. It binds any model, as a subagent may use another."""
        if wall.resets_at and (account := self._accounts.get(agent.name)):
            new = Refusal(wall.limit, wall.resets_at, int(now), wall.model, wall.by_default)
            self._costly |= {new} if costly else set()
            refusals.revise(account, lambda old: [*(it for it in old if it.limit != new.limit), new], now)

    def served(self, agent: Agent, now: float) -> None:
        if account := self._accounts.get(agent.name):
            refusals.revise(account, lambda old: [it for it in old if not it.binds(agent.model)], now)

    def back_off(self, agent: Agent, now: float) -> None:
        self._faults[agent.name] += 1
        self._retry_at[agent.name] = now + gate.backoff(self._faults[agent.name])

    def recovered(self, agent: Agent) -> None:
        del self._faults[agent.name]

    def recheck(self, now: float) -> None:
        self._rechecked_at = now
        for account in self._accounts.values():
            refusals.revise(account, lambda _: [], now)
            with state.editing(now) as current:
                current.forget(account)


def _newest(some: dict[str, Reading], preferred: dict[str, Reading]) -> dict[str, Reading]:
    newer = {
        name: it for name, it in some.items() if name not in preferred or it.seen_at > preferred[name].seen_at
    }
    return preferred | newer
