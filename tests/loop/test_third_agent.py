"""A new agent is one new file."""

import shutil
import sys

from tests.support import programs

AGENT = """
import os

from tower.clients.agent import Launch
from tower.core import events


class Shell:
    name, title, model, reports_cost = "shell", "Shell", None, False
    guidance = account_variable = ""

    def __init__(self, setup):
        self._arguments = setup.arguments

    def inspect(self): return []
    def billing(self): return None
    def account(self): return None
    def readings(self): return {}
    def own_rules(self): return []

    def launch(self, terms, budget):
        return Launch(["sh", "-c", *self._arguments], os.environ | terms.environment(), reader=self)

    def take(self, line): return [events.Finished()] if line == b"bye" else []
    def poll(self): return []


make = Shell
"""


def test_the_loop_runs_an_agent_that_it_has_never_heard_of(loop, scratch):
    shutil.copytree(programs.CHECKOUT / "lib", scratch.root / "lib")
    scratch.write(scratch.root / "lib/tower/clients/shell/agent.py", AGENT)
    session = "grep -q 'THE TASK' && echo DONE > .tower/signal; echo bye"

    done = scratch.run(
        *(sys.executable, "-m", "tower", "loop", "THE TASK", "--agent", "shell", "--", session),
        env={"PYTHONPATH": str(scratch.root / "lib")},
    )

    assert done.returncode == 0 and loop.endings() == ["clean"], done.stdout + done.stderr
