"""The files that a loop leaves on disk, made without running one."""

import fcntl
import json
import os
import time
from dataclasses import replace

from tower.core import times
from tower.project import folder
from tower.project.runs import Run, RunState, RunStore
from tower.store import files, paths

CHECKLIST = "- [x] Parse the file\n- [x] Check it\n- [~] Ask about dates\n- [ ] Write it out\n"


class FakeRun:
    """A run that started `minutes_ago`. Its sessions and waits follow one another from there."""

    def __init__(self, scratch, name, task="Port the parser", handoff=CHECKLIST, minutes_ago=0):
        self._scratch = scratch
        self.project = scratch.home / name
        self.project.mkdir(parents=True)
        self.store = RunStore.of(str(self.project))
        self.run = Run(str(self.project), task)
        self.at = time.time() - 60 * minutes_ago
        paths.make_private_dir(self.store.path)
        if handoff is not None:
            self.hand_off(handoff)
        self.note("run_started", task=task, carry_on="tower loop")

    def hand_off(self, text):
        self._scratch.write(self.project / folder.HANDOFF, text)

    def note(self, event, **fields):
        """Add a line to the journal, as docs/formats.md describes it."""
        line = {"version": 1, "at": times.iso(self.at), "event": event, **fields}
        files.append(self.store.journal, json.dumps(line))
        self.store.save(self.run)
        for path in (self.store.journal, self.store.record):
            os.utime(path, (self.at, self.at))

    def session(self, agent, minutes=None, ending="clean", **fields):
        """Add a session. Without `minutes`, it is still going."""
        number = self.run.sessions + 1
        self.run = replace(self.run, state=RunState.WORKING, sessions=number)
        self.note("session_started", session=number, agent=agent)
        if minutes is not None:
            self.at += 60 * minutes
            self.note("session_ended", session=number, agent=agent, ending=ending, **fields)
        return self

    def wait(self, minutes, why="the 5-hour window is at 96%"):
        """Add a wait. It is still going if it reaches past the present."""
        until = int(self.at + 60 * minutes)
        self.run = replace(self.run, state=RunState.WAITING, waiting_until=until)
        self.note("wait_started", until=times.iso(until), why=why)
        if until < time.time():
            self.at = until
            self.note("wait_ended")
        return self

    def end(self, outcome, why=""):
        self.run = replace(self.run, state=RunState(outcome))
        self.note("run_ended", outcome=outcome, why=why, carry_on="tower loop")
        return self

    def keep_running(self):
        """Hold the project's lock until the test ends, as a running loop does."""
        self.lock = self._scratch.stack.enter_context(open(self.store.lock, "w"))  # noqa: SIM115
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        return self
