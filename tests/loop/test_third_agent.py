"""A new agent is one new file. AGENT is the smallest that works."""

import shutil
import sys

from tests.support import programs

AGENT = '''
import os

from tower.clients.agent import Launch
from tower.core import events


class ShellAgent:
    """Its client is the shell script that the user gives after `--`."""

    name = "shell"
    title = "Shell"
    model = None
    reports_cost = False
    guidance = ""
    account_variable = ""

    def __init__(self, setup):
        self._arguments = setup.arguments

    def inspect(self):
        return []

    def billing(self):
        return None

    def account(self):
        return None

    def readings(self):
        return {}

    def own_rules(self):
        return []

    def launch(self, terms, budget):
        return Launch(["sh", "-c", *self._arguments], os.environ | terms.environment(), ShellReader())


class ShellReader:
    def take(self, line):
        if line == b"bye":
            return [events.Finished()]
        return []

    def poll(self):
        return []


def make(setup):
    return ShellAgent(setup)
'''


def test_the_loop_runs_an_agent_that_it_has_never_heard_of(loop, scratch):
    library = shutil.copytree(programs.CHECKOUT / "lib", scratch.root / "lib")
    scratch.write(library / "tower/clients/shell/agent.py", AGENT)
    session = "grep -q 'THE TASK' && echo DONE > .tower/signal; echo bye"
    arguments = ["loop", "THE TASK", "--agent", "shell", "--", session]

    result = scratch.run(sys.executable, "-m", "tower", *arguments, env={"PYTHONPATH": str(library)})

    assert result.returncode == 0, result.stdout + result.stderr
    assert loop.endings() == ["clean"]
