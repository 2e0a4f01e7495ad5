"""What the loop knows of each agent's limits: its readings, its budget, its refusals and its backoff.

The agents of one client share an account, with its readings and its meter. Each has its own model's window
and refusals, and its own backoff, which is kept by its title.

Readings and refusals are stored, so the hooks and the next loop know them too. Readings are also held in
memory, so a state file that cannot be written costs only the notices.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress

from tower.clients.agent import Agent
from tower.core import events, merge, quota, times
from tower.core.quota import Account, Figure, Reading, Refusal
from tower.loop import gate
from tower.loop.budget import Allowance, Budget
from tower.loop.meter import Meter
from tower.store import locks, paths, refusals, state


class AgentLimits:
    def __init__(
        self, budget: Budget, spent_before: Mapping[str, float], meters: Mapping[str, Meter]
    ) -> None:
        self.budget = budget
        self.meters = defaultdict(Meter, meters)  # By `Account.key`, as are the next two.
        self._spent_before = spent_before
        self._spent: dict[str, float] = defaultdict(float)
        self._accounts: dict[str, Account] = {}
        self._readings: dict[Account, dict[str, Reading]] = defaultdict(dict)
        self._default_models: dict[Account, str] = {}
        self._faults_in_a_row: Counter[str] = Counter()
        self._retry_at: dict[str, float] = {}
        self._rechecked_at = 0.0

    def add_agent(self, agent: Agent) -> None:
        if account := agent.account():
            self._accounts[agent.name] = account

    def has_quota(self, agent: Agent) -> bool:
        """Return whether the agent uses a subscription. One that is billed has no windows."""
        return agent.name in self._accounts

    def readings(self, agent: Agent) -> dict[str, Reading]:
        """Return the readings of the windows that count for the agent's model."""
        account = self._accounts.get(agent.name)
        if account is None:
            return {}
        newest = merge.newest(state.load().readings(account), preferred=self._readings[account])
        return quota.for_model(newest, self._model(agent, account))

    def standing(self, agent: Agent, margin: float, now: float) -> gate.AgentStanding:
        """Return all that can hold the agent."""
        # If the clock has gone back, the backoff would otherwise grow by as much.
        retry_at = min(self._retry_at.get(agent.title, 0), now + gate.LONGEST_BACKOFF)
        self._retry_at[agent.title] = retry_at
        readings = self.readings(agent)
        allowance = self.allowance(agent)
        holds = allowance.holds(agent.title, readings, margin, now) if allowance else []
        return gate.AgentStanding(agent.title, readings, self._refusals(agent, now), retry_at, holds)

    def allowance(self, agent: Agent) -> Allowance | None:
        """Return the budget as it stands on the agent's account, or None if it uses no quota."""
        account = self._accounts.get(agent.name)
        if account is None:
            return None
        key = account.key
        return Allowance(self.budget, self.meters[key], self._spent[key], self._spent_before.get(key, 0))

    def meter(self, agent: Agent) -> Meter:
        allowance = self.allowance(agent)
        return allowance.meter if allowance else Meter()

    def spent(self) -> dict[str, float]:
        """Return the weekly points that each account has spent, with those of earlier runs."""
        keys = {*self._spent, *self._spent_before}
        return {key: round(self._spent[key] + self._spent_before.get(key, 0), 2) for key in keys}

    def begin_session(self, agent: Agent, now: float) -> None:
        self._set_meter(agent, self.meter(agent).begin_session(self.readings(agent), now))

    def count_reply(self, agent: Agent, now: float) -> None:
        self._set_meter(agent, self.meter(agent).after_reply(now))

    def count_figure(
        self, agent: Agent, window: str, figure: Figure, now: float, *, keeps_rate: bool
    ) -> None:
        """Count a figure's rise. This writes nothing, so it can come before the client is steered."""
        account = self._accounts.get(agent.name)
        if account is None:
            return
        before = self.meters[account.key]
        after = before.after_figure(window, figure, now, keeps_rate=keeps_rate)
        self.meters[account.key] = after
        rise = after.used.get(quota.SEVEN_DAY, 0) - before.used.get(quota.SEVEN_DAY, 0)
        self._spent[account.key] = round(self._spent[account.key] + rise, 2)

    def look_for_other_sessions(self, agent: Agent) -> None:
        self._set_meter(agent, self.meter(agent).after_stored(self.readings(agent)))

    def follow_login(self, agent: Agent) -> None:
        """Go by whoever is logged in now. Another login has its own readings and refusals."""
        if self.has_quota(agent) and (account := agent.account()):
            self._accounts[agent.name] = account

    def catch_up(self, agent: Agent) -> None:
        """Ask the agent about its use outside the loop."""
        self.follow_login(agent)
        account = self._accounts.get(agent.name)
        if account is None:
            return
        since_recheck = {
            window: reading
            for window, reading in agent.readings().items()
            if reading.seen_at > self._rechecked_at
        }
        self._readings[account] = merge.newest(since_recheck, preferred=self._readings[account])

    def note_model(self, agent: Agent, model: str | None, now: float) -> None:
        """Remember the model that the client chose, so that its own window can hold the next session."""
        account = self._accounts.get(agent.name)
        if account and model and agent.model is None:
            self._default_models[account] = model
            with suppress(locks.Busy, paths.UnusableFolder), state.editing(now) as stored:
                stored.set_default_model(account, model)

    def add_figures(self, agent: Agent, figures: dict[str, Figure], asked_at: float) -> None:
        account = self._account_of_session(agent)
        if account is None:
            return
        self.look_for_other_sessions(agent)  # These figures are about to replace theirs.
        self._readings[account] = merge.accept(self._readings[account], figures, asked_at)
        with suppress(locks.Busy, paths.UnusableFolder), state.editing(asked_at) as stored:
            stored.accept(account, figures, asked_at)

    def add_refusal(
        self, agent: Agent, event: events.Refused, now: float, *, ended_session: bool = False
    ) -> None:
        """Store a refusal. One that `ended_session` holds the agent, even if it names a subagent's model."""
        account = self._account_of_session(agent)
        if account is None or not event.resets_at:
            return
        refusal = Refusal(event.limit, event.resets_at, int(now), event.model, event.by_default)
        if ended_session and not refusal.names(agent.model):
            refusal = refusal._replace(ended=(agent.model,))
        refusals.add(account, refusal, now)

    def drop_refusals(self, agent: Agent, now: float) -> None:
        """Forget the refusals that name the agent's model. A reply has disproved them."""

        def others(stored: list[Refusal]) -> list[Refusal]:
            return [refusal for refusal in stored if not refusal.names(agent.model)]

        if account := self._accounts.get(agent.name):
            refusals.revise(account, others, now)

    def back_off(self, agent: Agent, now: float, at_most: float = gate.LONGEST_BACKOFF) -> None:
        self._faults_in_a_row[agent.title] += 1
        self._retry_at[agent.title] = now + min(at_most, gate.backoff(self._faults_in_a_row[agent.title]))

    def reset_backoff(self, agent: Agent) -> None:
        del self._faults_in_a_row[agent.title]

    def recheck(self, now: float) -> None:
        """Forget every refusal and reading, for --recheck."""
        self._rechecked_at = now
        for account in self._accounts.values():
            refusals.revise(account, lambda _: [], now)
            with state.editing(now) as stored:
                stored.forget(account)

    def _set_meter(self, agent: Agent, meter: Meter) -> None:
        if account := self._accounts.get(agent.name):
            self.meters[account.key] = meter

    def _refusals(self, agent: Agent, now: float) -> list[Refusal]:
        account = self._accounts.get(agent.name)
        if account is None:
            return []
        model = self._model(agent, account)
        # One that has just ended still has its margin.
        stored = refusals.for_account(account, now - times.DAY)
        return [refusal for refusal in stored if refusal.binds(agent.model) or refusal.names(model)]

    def _account_of_session(self, agent: Agent) -> Account | None:
        """Return the account that the session started under. Codex names a first login only once it runs."""
        account = self._accounts.get(agent.name)
        if account and not account.login:
            self.follow_login(agent)
        return self._accounts.get(agent.name)

    def _model(self, agent: Agent, account: Account) -> str | None:
        """Return the model that was asked for, or else the one that the client last chose."""
        return agent.model or self._default_models.get(account) or state.load().default_model(account)
