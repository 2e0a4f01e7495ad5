"""What a loop leaves on disk, made without one."""

import fcntl
import os
import time

from tower.core import times
from tower.project import folder, journal
from tower.project.runs import Run, RunStore
from tower.store import paths

CHECKLIST = "- [x] Parse the file\n- [x] Check it\n- [~] Ask about dates\n- [ ] Write it out\n"


class Night:
    """A run that started `minutes_ago`. Sessions and waits follow one another from there."""

    def __init__(self, scratch, name, task="Port the parser", handoff=CHECKLIST, minutes_ago=0):
        self._scratch = scratch
        self.project = scratch.home / name
        self.project.mkdir(parents=True)
        self.place = RunStore.of(str(self.project))
        self.run = Run(str(self.project), task)
        self.at = time.time() - 60 * minutes_ago
        paths.private(self.place.path)
        if handoff is not None:
            self.hand_off(handoff)
        self.note(journal.RUN_STARTED, task=task, carry_on="tower loop")

    def hand_off(self, text):
        self._scratch.write(self.project / folder.HANDOFF, text)

    def note(self, event, **facts):
        journal.add(self.place.journal, journal.JournalEntry(self.at, event, facts))
        self.place.save(self.run)
        for path in (self.place.journal, self.place.record):
            os.utime(path, (self.at, self.at))

    def session(self, agent, minutes=None, ending="clean", **facts):
        """Without `minutes`, it is still going."""
        self.run.state, self.run.sessions = "working", self.run.sessions + 1
        who = {"session": self.run.sessions, "agent": agent}
        self.note(journal.SESSION_STARTED, **who)
        if minutes is not None:
            self.at += 60 * minutes
            self.note(journal.SESSION_ENDED, **who, ending=ending, **facts)
        return self

    def wait(self, minutes, why="the 5-hour window is at 96%"):
        """It is still going if it reaches past the present."""
        self.run.state, self.run.waiting_until = "waiting", int(self.at + 60 * minutes)
        self.note(journal.WAIT_STARTED, until=times.iso(self.run.waiting_until), why=why)
        if self.run.waiting_until < time.time():
            self.at = self.run.waiting_until
            self.note(journal.WAIT_ENDED)
        return self

    def end(self, outcome, why=""):
        self.run.state = outcome
        self.note(journal.RUN_ENDED, outcome=outcome, why=why, carry_on="tower loop")
        return self

    def keep_running(self):
        self.lock = self._scratch.stack.enter_context(open(self.place.lock, "w"))  # noqa: SIM115
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        return self
