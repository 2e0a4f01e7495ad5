"""Starting a loop: take the project's lock, find the run, and check that it can work."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import filelock

from tower.clients.agent import Agent, Setup
from tower.core import text
from tower.core.errors import Status, TowerError
from tower.loop import outcome
from tower.loop.context import LoopContext
from tower.loop.decisions import DecisionLog
from tower.loop.git import Git
from tower.loop.handoffs import HandoffStore
from tower.loop.host import Host
from tower.loop.limits import AgentLimits
from tower.loop.options import LoopRequest, Options, plan
from tower.loop.outcome import RunOutcome
from tower.loop.process_tree import ProcessTree
from tower.loop.repository import Repository
from tower.loop.supervisor import Supervisor
from tower.project.journal import JournalEntry
from tower.project.runs import RunStore
from tower.store import files, paths
from tower.store.config import Config

_LOCK_TIMEOUT = 1  # `tower report` holds the lock for an instant, to see whether a loop does.


def run(request: LoopRequest, show: Callable[[JournalEntry], None], host: Host) -> RunOutcome:
    """Run the loop to its end, and pass each entry of the journal to `show`.

    Raise `TowerError` if the loop cannot begin. The stored run is then unchanged.
    """
    store = RunStore.of(request.project)
    config = Config(request.project)
    with _holding_the_lock(store):
        orphans = ProcessTree.left_behind(store.processes).end()

        replaces_last_run = request.new and request.task  # Then even a damaged record is no obstacle.
        last_run = None if replaces_last_run else store.load()
        record, resumed = plan(request, last_run)
        options = Options.of(record.flags, config, request.allow_billing)
        agents = [_make_agent(name, record.project, options, config, store, host) for name in options.agents]

        remarks = list(config.problems)
        for agent in agents:
            remarks += _inspect(agent, options)
        remarks += _remarks_on_this_machine(record.project, orphans)

        deadline = options.deadline(host.now())
        git = Git(record.project, run_is_ending=lambda: bool(host.interrupted) or host.now() >= deadline.at)
        context = LoopContext(
            project=record.project,
            folder=record.project,
            options=options,
            deadline=deadline,
            host=host,
            store=store,
            handoffs=HandoffStore(record.project, store),
            decisions=DecisionLog(record.project, store),
            repository=Repository(record.project, git),
            limits=AgentLimits(agents),
            show=show,
        )
        if options.commit:
            was_committing = resumed and last_run is not None and last_run.flags.get("commit")
            _require_a_repository(context, must_be_clean=not was_committing)
        if request.recheck:
            context.limits.recheck(host.now())

        supervisor = Supervisor(context, record, agents)
        supervisor.begin(resumed)
        return supervisor.supervise(remarks)


@contextmanager
def _holding_the_lock(store: RunStore) -> Iterator[None]:
    """Be the project's only loop. The kernel releases the lock however the loop ends."""
    paths.private(paths.data_dir())
    paths.private(store.path)
    try:
        lock = filelock.FileLock(store.lock, mode=0o600).acquire(timeout=_LOCK_TIMEOUT)
    except filelock.Timeout:
        owner = (files.read_text(store.owner) or "unknown").strip()
        raise TowerError(
            f"a loop is already running here (process {owner})",
            hint="see it with `tower report`, or end it with `tower stop`",
            status=Status.USAGE,
        ) from None
    with lock:
        with suppress(FileNotFoundError):
            os.unlink(store.stop_request)
        files.replace(store.owner, b"%d\n" % os.getpid(), durable=False)
        yield


def _make_agent(
    name: str, project: str, options: Options, config: Config, store: RunStore, host: Host
) -> Agent:
    from_settings = config.values.get(f"{name}.args", [])
    from_command_line = options.client_arguments.get(name, [])
    setup = Setup(project, [*from_settings, *from_command_line], options.check or None, store.path)
    return host.agent(name, setup)


def _inspect(agent: Agent, options: Options) -> list[str]:
    """Return what the user should know of an agent. Raise `TowerError` if it cannot work."""
    if options.max_cost and not agent.reports_cost:
        message = f"{agent.title} reports no cost, so the loop cannot keep to --max-cost"
        raise TowerError(message, hint="--max-cost off", status=Status.USAGE)
    remarks = agent.inspect()
    if not options.allow_billing and (source := agent.billing()):
        end = outcome.would_bill(agent.title, source)
        raise TowerError(end.why, hint="remove that, or pass --allow-billing", status=end.status)
    return remarks


def _remarks_on_this_machine(project: str, orphans: int) -> list[str]:
    remarks = []
    if orphans:
        remarks.append(f"Ended {text.plural(orphans, 'program')} that the last loop left running.")
    if project == os.path.realpath(os.path.expanduser("~")):
        remarks.append("This is your home folder, so the agent may edit anything in it. Ctrl-C stops it.")
    if problem := paths.state_dir_problem():
        remarks.append(f"There will be no quota notices: the state folder {problem}.")
    return remarks


def _require_a_repository(context: LoopContext, *, must_be_clean: bool) -> None:
    if not context.repository.is_in_git():
        message = f"--commit needs a git repository, and {context.project} is not one"
        raise TowerError(message, hint="git init", status=Status.USAGE)
    if must_be_clean and (uncommitted := context.repository.status()):
        message = f"--commit would commit your uncommitted work too: {text.one_line(', '.join(uncommitted))}"
        raise TowerError(message, hint="commit it first", status=Status.USAGE)
