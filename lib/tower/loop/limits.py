"""What the loop knows of each agent's walls. It shares that with the hooks and with the next loop."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import suppress

from tower.clients.agent import Agent
from tower.core import events, merge, quota, times
from tower.core.quota import Account, Figure, Reading, Refusal
from tower.loop import gate
from tower.store import locks, paths, refusals, state


class AgentLimits:
    """Readings are also held in memory, so a state file that cannot be written costs only the notices."""

    def __init__(self, agents: list[Agent]) -> None:
        self._accounts = {agent.name: account for agent in agents if (account := agent.account())}
        self._own: dict[Account, dict[str, Reading]] = defaultdict(dict)
        self._default_models: dict[Account, str] = {}
        self._faults: Counter[str] = Counter()
        self._retry_at: dict[str, float] = {}
        self._rechecked_at = 0.0

    def has_quota(self, agent: Agent) -> bool:
        return agent.name in self._accounts

    def readings(self, agent: Agent) -> dict[str, Reading]:
        """Return the readings of the windows that count for the agent's model."""
        account = self._accounts.get(agent.name)
        if account is None:
            return {}
        every = merge.newest(state.load().readings(account), preferred=self._own[account])
        return quota.for_model(every, self._model(agent, account))

    def standing(self, agent: Agent, now: float) -> gate.Standing:
        latest = now + gate.LONGEST_BACKOFF  # The clock may have gone back.
        retry_at = self._retry_at[agent.name] = min(self._retry_at.get(agent.name, 0), latest)
        binding = []
        if account := self._accounts.get(agent.name):
            model = self._model(agent, account)
            stored = refusals.of(account, now - times.DAY)  # One that has just ended still has its margin.
            binding = [refusal for refusal in stored if refusal.binds(agent.model) or refusal.names(model)]
        return gate.Standing(agent.title, self.readings(agent), binding, retry_at)

    def follow_login(self, agent: Agent) -> None:
        """Go by whoever is logged in now. Another login has its own readings and refusals."""
        if self.has_quota(agent) and (account := agent.account()):
            self._accounts[agent.name] = account

    def catch_up(self, agent: Agent) -> None:
        """Learn of the agent's use outside the loop."""
        self.follow_login(agent)
        if account := self._accounts.get(agent.name):
            reported = agent.readings().items()
            fresh = {window: reading for window, reading in reported if reading.seen_at > self._rechecked_at}
            self._own[account] = merge.newest(fresh, preferred=self._own[account])

    def started(self, agent: Agent, model: str | None, now: float) -> None:
        """Remember the model that the client chose, so that its own window can hold the next session."""
        account = self._accounts.get(agent.name)
        if account and model and agent.model is None:
            self._default_models[account] = model
            with suppress(locks.Busy, paths.UnusableFolder), state.editing(now) as current:
                current.set_default_model(account, model)

    def measured(self, agent: Agent, figures: dict[str, Figure], asked_at: float) -> None:
        if account := self._account_in_session(agent):
            self._own[account] = merge.accept(self._own[account], figures, asked_at)
            with suppress(locks.Busy, paths.UnusableFolder), state.editing(asked_at) as current:
                current.accept(account, figures, asked_at)

    def refused(self, agent: Agent, wall: events.Refused, now: float, *, ended_session: bool = False) -> None:
        """Record a refusal. One that `ended_session` holds the agent, even if it names a subagent's model."""
        account = self._account_in_session(agent)
        if account is None or not wall.resets_at:
            return
        refusal = Refusal(wall.limit, wall.resets_at, int(now), wall.model, wall.by_default)
        if ended_session and not refusal.names(agent.model):
            refusal = refusal._replace(ended=(agent.model,))
        refusals.add(account, refusal, now)

    def served(self, agent: Agent, now: float) -> None:
        """A reply disproves the refusals that name the agent's model."""
        if account := self._accounts.get(agent.name):
            refusals.revise(
                account, lambda stored: [old for old in stored if not old.names(agent.model)], now
            )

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

    def _account_in_session(self, agent: Agent) -> Account | None:
        """Return the account that the session started under. Codex names a first login only once it runs."""
        account = self._accounts.get(agent.name)
        if account and not account.login:
            self.follow_login(agent)
        return self._accounts.get(agent.name)

    def _model(self, agent: Agent, account: Account) -> str | None:
        return agent.model or self._default_models.get(account) or state.load().default_model(account)
