"""Around the night: take the lock, find the run, check that it can work, and see it out."""

from __future__ import annotations

import errno
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import filelock

from tower.clients import agent as agents
from tower.clients import wiring
from tower.core import text, times
from tower.core.errors import Status, TowerError
from tower.loop import commands, outcome, session, supervisor
from tower.loop.context import LoopContext
from tower.loop.host import Host
from tower.loop.options import Options
from tower.loop.outcome import RunOutcome
from tower.loop.process_tree import ProcessTree
from tower.loop.repository import Change
from tower.loop.request import LoopRequest, plan
from tower.project import journal, runs
from tower.store import files, paths
from tower.store.config import Config

_AS_MODULE = (sys.executable, "-m", "tower")


def run(request: LoopRequest, show: Callable[[journal.JournalEntry], None], host: Host) -> RunOutcome:
    """Raises `TowerError` if the night cannot begin, and then has changed nothing."""
    place, config = runs.RunStore.of(request.project), Config(request.project)
    with _alone(place):
        orphans = ProcessTree.left_behind(place.processes).end()
        old = None if request.new and request.task else place.load()
        record, resumed = plan(request, old)
        options = Options.of(record.flags, config, request.allow_billing)
        team = [host.agent(name, _setup(name, options, config, record, place)) for name in options.agents]
        remarks = [*config.problems, *(it for agent in team for it in _inspect(agent, options))]
        if orphans:
            remarks.append(f"Ended {text.plural(orphans, 'program')} that the last loop left running.")
        if record.project == os.path.realpath(os.path.expanduser("~")):
            remarks.append("This is your home folder, so the agent may edit anything in it. Ctrl-C stops it.")
        if problem := paths.state_dir_problem():
            remarks.append(f"There will be no quota notices: the state folder {problem}.")
        night = LoopContext(record, place, options, team, host, show)
        if options.commit:
            _require_a_repository(night, clean=not (old and resumed and old.flags.get("commit")))
        _begin(night, request, resumed)
        return _see_out(night, remarks)


@contextmanager
def _alone(place: runs.RunStore) -> Iterator[None]:
    paths.private(paths.data_dir())
    paths.private(place.path)
    try:  # A reader may hold it for an instant.
        lock = filelock.FileLock(place.lock, mode=0o600).acquire(timeout=1)
    except filelock.Timeout:
        other = (files.read_text(place.owner) or "unknown").strip()
        hint = "see it with `tower report`, or end it with `tower stop`"
        raise TowerError(
            f"a loop is already running here (process {other})", hint=hint, status=Status.USAGE
        ) from None
    with lock:
        with suppress(FileNotFoundError):
            os.unlink(place.stop_request)
        files.replace(place.owner, b"%d\n" % os.getpid(), durable=False)
        yield


def _setup(
    name: str, options: Options, config: Config, record: runs.Run, place: runs.RunStore
) -> agents.Setup:
    own = config.values.get(f"{name}.args", [])
    given = options.client_arguments.get(name, [])
    return agents.Setup(record.project, [*own, *given], options.check or None, place.path)


def _inspect(agent: agents.Agent, options: Options) -> list[str]:
    if options.max_cost and not agent.reports_cost:
        raise TowerError(
            f"{agent.title} reports no cost, so --max-cost cannot hold",
            hint="--max-cost off",
            status=Status.USAGE,
        )
    remarks = agent.inspect()
    if not options.allow_billing and (source := agent.billing()):
        end, hint = outcome.would_bill(agent.title, source), "remove that, or pass --allow-billing"
        raise TowerError(end.why, hint=hint, status=end.status)
    return remarks


def _require_a_repository(night: LoopContext, *, clean: bool) -> None:
    if not night.tree.in_git():
        raise TowerError(
            f"--commit needs a git repository, and {night.run.project} is not one", status=Status.USAGE
        )
    if clean and (dirty := text.one_line(", ".join(night.tree.dirty()))):
        raise TowerError(
            f"--commit would sweep up other work: {dirty}", hint="commit it first", status=Status.USAGE
        )


def _begin(night: LoopContext, request: LoopRequest, resumed: bool) -> None:
    record, died = night.run, resumed and night.run.state == runs.WORKING
    if request.recheck:
        night.ledger.recheck(night.host.now())
    if resumed:
        night.desk.settle(suspect=died)
    else:
        night.desk.clear()
    night.enter(runs.WORKING)
    night.log(
        journal.RUN_STARTED,
        task=record.task,
        project=record.project,
        agents=night.options.agents,
        arguments=night.options.client_arguments,
        resumed=resumed,
        deadline=times.iso(round(night.deadline[0], 3)) if night.deadline[1] else None,
        carry_on=_carry_on(night),
    )
    if died and record.sessions:
        session.account_for(night, f"session {record.sessions}", "the loop was killed", "", Change([], []))


def _see_out(night: LoopContext, remarks: list[str]) -> RunOutcome:
    try:
        for remark in remarks:
            night.log(journal.REMARK, text=remark)
        end = supervisor.supervise(night)
    except (TowerError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        why = "The disk is full" if full else f"The loop could not go on: {error}"
        end = RunOutcome(
            runs.FAILED, f"{why}. Every handoff is kept in {night.place.handoffs}.", Status.FAILING
        )
    with suppress(OSError):  # On a full disk the person is still told: an entry is shown, then written.
        facts = {"outcome": end.outcome, "why": end.why, "exit_status": end.status}
        night.log(journal.RUN_ENDED, **facts, carry_on=_carry_on(night, end.flags))
        night.enter(end.outcome)
    with suppress(OSError):
        commands.notify(night, "end", end.why, outcome=end.outcome, exit_status=end.status)
    return end


def _carry_on(night: LoopContext, flags: str = "") -> str:
    """A command that works as typed, from anywhere, even if Tower is not on PATH."""
    own = wiring.own_command()
    tower = "tower" if own and wiring.is_on_path(own) else shlex.join([own] if own else _AS_MODULE)
    variables = (it.account_variable for it in night.agents if os.environ.get(it.account_variable))
    accounts = (f"{name}={shlex.quote(os.environ[name])}" for name in variables)
    words = (*accounts, tower, "loop", "--allow-billing" if night.options.allow_billing else "", flags)
    return f"cd {shlex.quote(night.run.project)} && {' '.join(filter(None, words))}"
