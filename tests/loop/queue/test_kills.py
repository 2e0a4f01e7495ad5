"""A kill before any of the runner's writes loses no task, and repeats none."""

import itertools
import os
import shutil

from tower.loop import session
from tower.loop.host import Host
from tower.loop.outcome import SessionResult
from tower.loop.queue import facts, runner
from tower.loop.queue.tasks import QueueStore, Task
from tower.loop.tracker import SessionEnd
from tower.project.handoff import Signal
from tower.project.journal import Ending
from tower.store import files, paths


class Killed(BaseException):
    pass


class IdleAgent:
    name = title = "claude"
    model = None
    account_variable = ""

    def inspect(self):
        return []

    def billing(self):
        return None

    def account(self):
        return None


class QuickHost(Host):
    def __init__(self):
        self._ticks = itertools.count()

    def tick(self):
        return next(self._ticks)

    def agent(self, name, setup):
        return IdleAgent()


def test_a_kill_at_any_write_loses_and_repeats_nothing(scratch, monkeypatch):
    writes_left = 0
    sessions = []
    announced_done = set()

    def mortal(write):
        def write_or_die(*arguments, **options):
            nonlocal writes_left
            writes_left -= 1
            if writes_left == 0:
                raise Killed
            return write(*arguments, **options)

        return write_or_die

    def finish(context, run, agent, budget):
        assert run.task not in announced_done
        sessions.append(run)
        return SessionResult(SessionEnd(Ending.CLEAN, ""), Signal.DONE, was_active=True, made_progress=True)

    def watch(entry):
        if entry.event.name == "run_ended":
            announced_done.add(sessions[-1].task)

    monkeypatch.setattr(session, "run", finish)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for module, name in ((os, "replace"), (os, "rename"), (files, "append")):
        monkeypatch.setattr(module, name, mortal(getattr(module, name)))

    for fatal_write in itertools.count(1):
        shutil.rmtree(paths.data_dir(), ignore_errors=True)
        sessions.clear()
        announced_done.clear()
        with QueueStore().editing() as listed:
            listed.tasks = [Task(n, str(scratch.project), f"Task {n}", f"run-{n}") for n in (1, 2)]
        writes_left = fatal_write
        try:
            runner.run(runner.QueueRequest(), watch, QuickHost())
            break
        except Killed:
            end = runner.run(runner.QueueRequest(), watch, QuickHost())

        assert end.status == 0, (fatal_write, end)
        reports = [facts.report_of(standing.facts, now=0) for standing in end.standings]
        assert [report.task for report in reports if report.started_at] == ["Task 1", "Task 2"]
        first_sessions = [run.task for run in sessions if run.sessions == 1]
        assert len(first_sessions) == len(set(first_sessions))

    assert fatal_write > 15
