"""Fill `tower queue`, run it, and read where its tasks stand."""

import json
import os
from contextlib import contextmanager

from click.testing import CliRunner

from tests.support.loop import FakeClaude
from tests.support.scratch import TOWER, eventually
from tower.cli.main import tower
from tower.core.errors import TowerError

# A session that does what a word of its task says, and logs the task's name: `Job-a`, or `Job-b BLOCKS`.
_SESSION = """
import json, re
log = {log!r}
prompt = json.loads(open(log).read().splitlines()[-1])["prompt"]
name, act = re.search(r"Job-(\\w+) ?([A-Z]*)", prompt).groups()
is_first = not os.path.exists(f"{{name}}.txt")
if act == "STALLS" and "ANSWER" not in prompt and not os.path.exists({gate!r}):
    end()
    sys.exit()
write(f"{{name}}.txt", str(number))
if act == "LINGERS" and is_first:
    reply()
    while not os.path.exists({gate!r}):
        time.sleep(0.02)
if act == "BLOCKS" and "ANSWER" not in prompt:
    end("BLOCKED", "## Blocked\\nWhich database?\\n")
elif act == "ENDLESS" or (act in ("LINGERS", "TWICE") and is_first):
    end("CONTINUE", "More to do", total_cost_usd=1)
else:
    end("DONE", f"- [x] Finished {{name}}\\n", total_cost_usd=1)
"""


class Queue:
    """`tower queue`. Only `run` needs a process of its own, so the other commands run in the test's."""

    def __init__(self, scratch):
        self._scratch = scratch
        self._gate = scratch.root / "gate"

    def use_fake_client(self):
        """Put a client on PATH whose sessions finish, unless the task's second word says otherwise.

        BLOCKS and STALLS last until a note says ANSWER. TWICE takes two sessions. So does LINGERS, whose
        first lasts until `release`. ENDLESS never finishes.
        """
        log = str(self._scratch.root / "fake.jsonl")
        self.client = FakeClaude(self._scratch, _SESSION.format(log=log, gate=str(self._gate)))
        return self

    def release(self):
        self._gate.touch()

    def sessions(self):
        """Return the name of each session's task, as one word: `aab`."""
        return "".join(prompt.split("Job-")[1][0] for prompt in self.client.prompts())

    def wait_for_file(self, path):
        eventually((self._scratch.project / path).exists, str(path))

    def folder(self, name):
        """Return another project, which is not a repository."""
        folder = self._scratch.root / name
        folder.mkdir(exist_ok=True)
        return folder

    def tower(self, *arguments, status=0, cwd=None):
        """Run a command, assert its exit status, and return what it printed."""
        with _within(cwd or self._scratch.project):
            result = CliRunner().invoke(tower, [str(word) for word in arguments])
        output, exit_status = result.output, result.exit_code
        if isinstance(result.exception, TowerError):
            output += f"{result.exception}\n{result.exception.hint}"
            exit_status = result.exception.status
        elif not isinstance(result.exception, SystemExit | None):
            raise result.exception
        assert exit_status == status, output
        return output

    def __call__(self, *arguments, **options):
        return self.tower("queue", *arguments, **options)

    def add(self, task, *flags, project=None, **options):
        return self("add", task, *flags, cwd=self.folder(project) if project else None, **options)

    def run(self, *flags, status=0, **options):
        result = self._scratch.tower("queue", "run", *flags, **options)
        output = result.stdout + result.stderr
        assert result.returncode == status, output
        assert "unexpected" not in output
        return output

    def start(self, *flags, **options):
        return self._scratch.start(TOWER, "queue", "run", *flags, **options)

    def tasks(self):
        return json.loads(self("--json"))["tasks"]

    def states(self):
        return [task["state"] for task in self.tasks()]

    def why(self, task_id):
        return next(task["why"] for task in self.tasks() if task["id"] == task_id)


@contextmanager
def _within(folder):
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)
