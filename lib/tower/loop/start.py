"""Around the night: take the lock, find the run, check that it can work, and see it out."""

from __future__ import annotations

import errno
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import filelock

from tower.clients import agent as agents
from tower.core import text
from tower.core.errors import TowerError
from tower.core.loose import Json
from tower.loop import commands, session, supervisor, verdict
from tower.loop.host import Host
from tower.loop.night import Night
from tower.loop.options import Options
from tower.loop.processes import Brood
from tower.loop.tree import Change
from tower.loop.verdict import End
from tower.project import journal, runs
from tower.store import files, paths, settings
from tower.store.config import Config


@dataclass(frozen=True)
class Request:
    project: str
    task: str | None = None
    flags: Json = field(default_factory=dict)  # Those that were given, by their names in `Options`.
    notes: tuple[str, ...] = ()
    new: bool = False
    recheck: bool = False
    allow_billing: bool = False


def run(request: Request, show: Callable[[journal.Entry], None], host: Host) -> End:
    """Raises `TowerError` if the night cannot begin, and then has changed nothing."""
    place, config = runs.Place.of(request.project), Config(request.project)
    with _alone(place):
        orphans = Brood.left_behind(place.processes).end()
        record, resumed = _find(request, place)
        options = Options.of(record.flags, config, request.allow_billing)
        team = [host.agent(name, _setup(name, options, config, record, place)) for name in options.agents]
        remarks = [*config.problems, *(it for agent in team for it in _inspect(agent, options))]
        remarks += [f"Ended {orphans} left running by the last loop."] if orphans else []
        remarks += [f"No quota notices: the state folder {it}." for it in [paths.state_dir_problem()] if it]
        night = Night(record, place, options, team, host, show)
        _begin(night, request, resumed)
        return _see_out(night, remarks)


@contextmanager
def _alone(place: runs.Place) -> Iterator[None]:
    paths.private(paths.data_dir())
    paths.private(place.path)
    try:
        lock = filelock.FileLock(place.lock, mode=0o600).acquire(
            timeout=1
        )  # A reader holds it for an instant.
    except filelock.Timeout:
        other = (files.read_text(place.owner) or "unknown").strip()
        message = f"a loop is already running in this project (process {other})"
        raise TowerError(
            message, hint="see it with `tower report`, or end it with `tower stop`", status=2
        ) from None
    with lock:
        with suppress(FileNotFoundError):
            os.unlink(place.stop_request)
        files.replace(place.owner, b"%d\n" % os.getpid(), durable=False)
        yield


def _find(request: Request, place: runs.Place) -> tuple[runs.Run, bool]:
    """The run to work on, and whether it is an old one."""
    old = None if request.new and request.task else place.load()
    if old and request.new:
        return runs.Run(request.project, old.task, request.flags, list(request.notes)), False
    if old and old.state != runs.DONE:
        if request.task not in (None, old.task):
            message = f"this project has an unfinished run: {text.one_line(old.task, 100)}"
            raise TowerError(message, hint="carry on with `tower loop`, or replace it with --new", status=2)
        old.flags |= request.flags
        old.notes += [note for note in request.notes if note not in old.notes[-1:]]
        return old, True
    if not request.task:
        message = (
            "the last run is done, so a task is needed"
            if old
            else "a task is needed: there is no run to resume"
        )
        raise TowerError(message, hint='tower loop "Make the tests pass"', status=2)
    return runs.Run(request.project, request.task, request.flags, list(request.notes)), False


def _setup(name: str, options: Options, config: Config, record: runs.Run, place: runs.Place) -> agents.Setup:
    """The arguments after `--` go to the first agent, after its own from the user's config."""
    own = config[f"{name}.args"] if f"{name}.args" in settings.SETTINGS else []
    given = options.client_arguments if name == options.agents[0] else []
    return agents.Setup(record.project, [*own, *given], options.check or None, place.path)


def _inspect(agent: agents.Agent, options: Options) -> list[str]:
    if options.max_cost and not agent.reports_cost:
        raise TowerError(
            f"{agent.title} reports no cost, so --max-cost cannot hold", hint="--max-cost off", status=2
        )
    remarks = agent.inspect()
    if not options.allow_billing and (source := agent.billing()):
        hint = "remove that to use the subscription, or pass --allow-billing"
        raise TowerError(
            f"{agent.title} would be billed through {source}", hint=hint, status=verdict.WOULD_BILL
        )
    return remarks


def _begin(night: Night, request: Request, resumed: bool) -> None:
    record, died = night.run, resumed and night.run.state == runs.WORKING
    if night.options.commit and not night.tree.in_git():
        raise TowerError(f"--commit needs a git repository, and {record.project} is none", status=2)
    if night.options.commit and not resumed and (dirty := list(night.tree.dirty())):
        message = (
            f"--commit would sweep up work that is not committed: {text.one_line(', '.join(dirty), 200)}"
        )
        raise TowerError(message, hint="commit or stash it first", status=2)
    if request.recheck:
        night.ledger.recheck(night.host.now())
    if resumed:
        night.desk.settle(suspect=died)
    else:
        night.desk.clear()
    night.enter(runs.WORKING)
    facts = {
        "task": record.task,
        "project": record.project,
        "agents": night.options.agents,
        "resumed": resumed,
    }
    night.log(journal.RUN_STARTED, **facts, carry_on=_carry_on(night))
    if died and record.sessions:
        session.account_for(night, f"session {record.sessions}", "the loop was killed", "", Change([], []))


def _see_out(night: Night, remarks: list[str]) -> End:
    try:
        for remark in remarks:
            night.log(journal.REMARK, text=remark)
        end = supervisor.supervise(night)
    except (TowerError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        why = "The disk is full" if full else f"The loop could not go on: {error}"
        end = End(runs.FAILED, f"{why}. Every handoff is kept in {night.place.handoffs}.", verdict.FAILING)
    with suppress(
        OSError
    ):  # On a full disk the person is still told: an entry is shown before it is written.
        facts = {"outcome": end.outcome, "why": end.why, "exit_status": end.status}
        night.log(journal.RUN_ENDED, **facts, carry_on=_carry_on(night, end.flags))
        night.enter(end.outcome)
    with suppress(OSError):
        commands.notify(night, "end", end.why, outcome=end.outcome, exit_status=end.status)
    return end


def _carry_on(night: Night, flags: str = "") -> str:
    """A command that works as typed, from anywhere, even if Tower is not on PATH."""
    own, found = os.path.join(os.path.dirname(sys.executable), "tower"), shutil.which("tower")
    on_path = found and (not os.path.exists(own) or os.path.samefile(found, own))
    tower = (
        "tower" if on_path else shlex.join([own] if os.path.exists(own) else [sys.executable, "-m", "tower"])
    )
    words = (tower, "loop", "--allow-billing" if night.options.allow_billing else "", flags)
    return f"cd {shlex.quote(night.run.project)} && {' '.join(filter(None, words))}"
