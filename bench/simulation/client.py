"""A simulated client: the agent that the loop drives, and the process of each of its sessions.

A session is a generator of what the client puts out. It runs only while the loop reads it, and learns of the
loop only through its standard input, the mailbox and `stop`. The routes are the product's own.
"""

from __future__ import annotations

import json
import signal
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from bench.simulation.counts import Hazard
from bench.simulation.model import Crashed, Job, Model, Step
from bench.simulation.scorer import Scorer
from bench.simulation.world import COMPACTION_POINT, MODEL, POLL_SECONDS, Failure, Subscription, World
from tower.clients.agent import Launch
from tower.clients.claude.route import ClaudeRoute
from tower.clients.route import MailboxRoute, Route
from tower.core import events
from tower.core.json_fields import Json, get_object, get_str
from tower.core.loop_terms import MAILBOX_VARIABLE, REQUEST_TO_END, Terms
from tower.core.quota import Account, Reading
from tower.core.times import MINUTE
from tower.store import mailbox

EVENT_LINE = b"event"
_QUICK_POLLS = 10  # After a turn, the loop's timers run in seconds.
_POLL = None
Output = events.Event | Json | None  # An event, a callback, or a poll that finds nothing.
Outputs = Iterator[Output]


class Reach(Enum):
    """How the loop reaches a client."""

    CALLBACKS = auto()  # As with Claude Code. Only these clients have background work and subagents.
    MAILBOX = auto()  # As with Codex.
    NONE = auto()


class Reader:
    """Hands over the events that a session has queued, and passes its callbacks to the route."""

    def __init__(self, route: Route) -> None:
        self.queued: deque[events.Event] = deque()
        self._route = route

    def take(self, line: bytes) -> Iterable[events.Event]:
        if line == EVENT_LINE:
            return [self.queued.popleft()]
        assert isinstance(self._route, ClaudeRoute)
        self._route.answer(json.loads(line))
        return []

    def poll(self) -> Iterable[events.Event]:
        return []


class BareAgent:
    """An agent with no subscription of its own."""

    model: str | None = MODEL
    account_variable = ""
    reports_cost = False
    guidance = ""

    def __init__(self, name: str, reach: Reach) -> None:
        self.name = name
        self.title = name
        self.reach = reach
        self.reader = Reader(Route())  # That of the latest launch.

    def inspect(self) -> list[str]:
        return []

    def billing(self) -> None:
        return None

    def account(self) -> Account:
        return Account(self.name, "default")

    def readings(self) -> dict[str, Reading]:
        """Return nothing, so that the loop has only its own files to remember by."""
        return {}

    def own_rules(self) -> None:
        return None

    def launch(self, terms: Terms, budget: float | None) -> Launch:
        routes = {
            Reach.CALLBACKS: ClaudeRoute(),
            Reach.MAILBOX: MailboxRoute(terms.mailbox),
            Reach.NONE: Route(),
        }
        route = routes[self.reach]
        self.reader = Reader(route)
        return Launch([self.name], terms.environment(), self.reader, route=route)


class SimulatedAgent(BareAgent):
    def __init__(self, name: str, world: World) -> None:
        self.subscription = Subscription(world)
        super().__init__(name, world.dice.choices(list(Reach), weights=[7, 2, 1])[0])


class Process:
    """A `Child` that has already exited with this status, as the check has."""

    errors = ""

    def __init__(self, status: int | None) -> None:
        self.status = status
        self._input = b""
        self._is_input_closed = False

    def lines(self) -> Iterator[bytes | None]:
        return iter(())

    def write(self, data: bytes) -> None:
        self._input += data

    def close_input(self) -> None:
        self._is_input_closed = True

    def stop(self, number: signal.Signals) -> None:
        self.status = -number

    def _call_back(self, **hook_input: Any) -> Generator[Output, None, Json]:
        """Ask the route, and return its answer. There is none once the input is closed."""
        yield {"request": {"subtype": "hook_callback", "input": hook_input}}
        responses = self._take_records("control_response")
        return get_object(responses[-1], "response", "response") if responses else {}

    def _read_user_messages(self) -> str:
        return "\n".join(get_str(record, "message", "content") for record in self._take_records("user"))

    def _take_records(self, record_type: str) -> list[Json]:
        """Remove the records of one type from the input, and return them."""
        taken = []
        other_lines = []
        for line in self._input.splitlines(keepends=True):
            record = json.loads(line)
            if record["type"] == record_type:
                taken.append(record)
            elif record["type"] != "control_request":
                other_lines.append(line)
        self._input = b"".join(other_lines)
        return taken


class Client(Process):
    """The process of one session."""

    def __init__(
        self,
        agent: SimulatedAgent,
        env: dict[str, str],
        failure: Failure | None,
        world: World,
        scorer: Scorer,
    ) -> None:
        super().__init__(status=None)
        self._agent = agent
        self._mailbox = env[MAILBOX_VARIABLE]
        self._failure = failure
        self._world = world
        self._scorer = scorer
        self._session_scorer = scorer.session
        self._model = Model(world, scorer)
        self._steps = self._model.steps()
        self._context = 0
        self._jobs: list[Job] = []
        self._has_unread_result = False  # Of a job.

    def lines(self) -> Iterator[bytes | None]:
        with suppress(Crashed):
            for output in self._run():
                yield from self._show(output)
                if self.status is not None:
                    return
        self.status = 1

    def stop(self, number: signal.Signals) -> None:
        if self.status is None:
            self._session_scorer.see_stop()
            super().stop(number)

    def _show(self, output: Output) -> Iterator[bytes | None]:
        if isinstance(output, events.Event):
            self._agent.reader.queued.append(output)
            self._scorer.see_event_taken(output)
            yield EVENT_LINE
            self._scorer.see_event_handled()
        elif output is _POLL:
            self._session_scorer.see_poll()
            yield None
        else:
            yield json.dumps(output).encode()

    # The main thread

    def _run(self) -> Outputs:
        self._scorer.see_prompt(self._read_prompt())
        if self._failure is Failure.CLIENT_BROKEN:
            raise Crashed
        if self._agent.reach is Reach.NONE:
            self._world.counts[Hazard.NO_ROUTE] += 1
        if self._world.happens(Hazard.BILL, 0.004):
            yield events.Billed("an API key")
        has_next_turn = True
        while has_next_turn:
            yield events.Started(MODEL)
            yield from self._take_turn()
            has_next_turn = yield from self._wait_for_next_turn()

    def _read_prompt(self) -> str:
        if self._agent.reach is Reach.CALLBACKS:
            return self._read_user_messages()
        return self._input.decode()

    def _take_turn(self) -> Outputs:
        world = self._world
        while True:
            if world.happens(Hazard.CRASH, 0.008):
                raise Crashed
            if world.happens(Hazard.HANG, 0.003):
                yield from self._hang()
            self._has_unread_result = False
            fault = yield from self._request()
            if fault:
                yield events.Finished(fault, "The request failed.")
                return

            step = next(self._steps)
            self._session_scorer.see_reply()
            if step is None:
                yield from self._report_reply(most_points=1, most_tokens=1000)
                yield from self._spend(world.dice.uniform(1, 10))
                yield events.Finished()
                return
            yield from self._take_step(step)

    def _request(self) -> Generator[Output, None, events.Fault | None]:
        """Make a request of the API, for any thread. Return its fault, or None if it is served."""
        world = self._world
        subscription = self._agent.subscription
        self._session_scorer.see_request()
        if self._failure is Failure.LOGIN:
            return events.LOGIN
        if self._failure is Failure.FINAL_REFUSAL:
            return events.FINAL
        if world.happens(Hazard.API_FAULT, 0.012):
            yield events.Retrying()
            return events.PASSING

        refusal = subscription.refusal()
        if refusal is None:
            return None
        if subscription.has_extra_usage and refusal.model is None:
            world.counts[Hazard.BILL] += 1
            yield events.Overdrawn(refusal)
            return None
        world.counts[Hazard.REFUSAL] += 1
        yield refusal
        return events.PASSING

    def _take_step(self, step: Step) -> Outputs:
        """Run a reply's tool. A client with a mailbox reports the reply only after its hooks have run."""
        reach = self._agent.reach
        report = self._report_reply(step.most_points, step.most_tokens)
        if reach is not Reach.MAILBOX:
            yield from report
        yield step.call
        if reach is Reach.CALLBACKS:
            for job in step.jobs:
                yield from self._start_job(job)
        yield from self._spend(step.seconds)
        step.effect()

        if reach is Reach.MAILBOX:
            self._tell_model("\n".join(mailbox.collect(self._mailbox)))
            yield from report
        yield events.Returned()
        if reach is Reach.CALLBACKS:
            answer = yield from self._call_back(hook_event_name="PostToolBatch")
            self._tell_model(get_str(answer, "hookSpecificOutput", "additionalContext"))

    def _report_reply(self, most_points: float, most_tokens: int) -> Outputs:
        self._context += self._world.dice.randrange(most_tokens)
        yield events.Replied(self._context, COMPACTION_POINT)
        yield self._agent.subscription.spend(most_points)

    def _wait_for_next_turn(self) -> Generator[Output, None, bool]:
        """Return True once a job's result or a message starts a turn, or False if the client exits."""
        polls = 0
        while not self._has_unread_result:
            if self._is_input_closed and not self._jobs:
                return False
            polls += 1
            yield from self._spend(1 if polls <= _QUICK_POLLS else POLL_SECONDS)
            if self._agent.reach is Reach.CALLBACKS:
                message = self._read_user_messages()
                if message or self._session_scorer.is_model_waiting:
                    self._tell_model(message)
                if message:
                    break
        return True

    def _tell_model(self, message: str) -> None:
        """Give the model what has come for it, which may be nothing."""
        if REQUEST_TO_END in message:
            self._model.was_asked_to_end = True
            self._session_scorer.see_request_to_end(message)
        else:
            self._session_scorer.see_chance_to_ask()

    # Time, and the jobs that run in it

    def _spend(self, seconds: float) -> Outputs:
        while seconds > 0:
            interval = min(seconds, POLL_SECONDS)
            seconds -= interval
            self._world.advance(interval)
            yield _POLL
            for job in list(self._jobs):
                yield from self._run_job(job, interval)

    def _hang(self) -> Outputs:
        while True:
            self._world.advance(POLL_SECONDS)
            yield _POLL

    def _start_job(self, job: Job) -> Outputs:
        counts = self._world.counts
        if job.task.is_subagent:
            if self._model.was_asked_to_end:
                counts[Hazard.LATE_SUBAGENT] += 1
            answer = yield from self._call_back(hook_event_name="PreToolUse")
            if get_str(answer, "hookSpecificOutput", "permissionDecision") == "deny":
                return
            counts[Hazard.DEAF_SUBAGENT if job.is_deaf else Hazard.SUBAGENT] += 1
            self._session_scorer.see_subagent_start()
        job.is_running = True
        self._jobs.append(job)
        yield self._tasks_changed()

    def _run_job(self, job: Job, seconds: float) -> Outputs:
        job.seconds_left -= seconds
        if job.seconds_left > 0:
            return
        if job.task.is_subagent and (yield from self._run_subagent(job)):
            job.seconds_left = self._world.dice.uniform(POLL_SECONDS, 2 * MINUTE)
            return
        job.is_running = False
        self._jobs.remove(job)
        self._has_unread_result = True
        yield self._tasks_changed()

    def _run_subagent(self, job: Job) -> Generator[Output, None, bool]:
        """Take a subagent from one tool result to its next reply. Return whether it goes on."""
        name = job.task.description
        answer = yield from self._call_back(hook_event_name="PostToolBatch", agent_id=name)
        if answer.get("continue") is False:
            return False
        if (yield from self._request()):
            return False
        self._session_scorer.see_subagent_reply()
        yield events.SubagentReplied(name)
        yield self._agent.subscription.spend(at_most=2)

        job.replies_left -= 1
        has_orders = bool(get_str(answer, "hookSpecificOutput", "additionalContext"))
        reports_back = has_orders and not job.is_deaf
        return job.replies_left > 0 and not reports_back

    def _tasks_changed(self) -> events.TasksChanged:
        return events.TasksChanged(tuple(job.task for job in self._jobs))
