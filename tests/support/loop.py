"""Scripts for sessions under the loop, and ways to look at what the loop did."""

import json
import shlex
import time
from pathlib import Path

from tests.support.scratch import TOWER, eventually
from tower.project import journal, runs
from tower.standin.script import Reply, bash


def put(path, content):
    return bash(f"echo {shlex.quote(content)} > {path}")


def ending(handoff, signal, *tools, **fields):
    """The replies of a session that works, hands off and ends. Either may be None."""
    files = {".tower/handoff.md": handoff, ".tower/signal": signal}
    writes = [put(path, content) for path, content in files.items() if content]
    return [Reply(tools=[*tools, *writes], **fields), Reply("Bye.", **fields)]


def soon(seconds):
    return int(time.time()) + seconds


def prompts(api):
    return [request for request in api.of("main") if request.first]


class Loop:
    def __init__(self, scratch):
        self._scratch = scratch

    @property
    def place(self):
        return runs.RunStore.of(str(self._scratch.project))

    def run(self, *arguments, status=0, **options):
        done = self._scratch.tower("loop", *arguments, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    def argv(self, *arguments):
        return [TOWER, "loop", *arguments]

    def start(self, *arguments):
        return self._scratch.start(*self.argv(*arguments))

    def report(self):
        return json.loads(self._scratch.tower("report", "--json").stdout)

    def endings(self):
        return [session["ending"] for session in self.report()["sessions"]]

    def entries(self, event):
        return [entry for entry in journal.read(self.place.journal) if entry.event == event]

    def reaches(self, event):
        return eventually(lambda: self.entries(event), event)[-1]

    def kept(self):
        return [path.read_text() for path in sorted(Path(self.place.path).rglob("*.md"))]


_FAKE = """
import json, os, subprocess, sys, time
if "auth" in sys.argv:
    sys.exit(print(json.dumps({{"loggedIn": True, "authMethod": "claude.ai"}})))
def emit(**record):
    print(json.dumps(record), flush=True)
def reply():
    emit(type="assistant", message={{"content": [{{"type": "text", "text": "Working."}}]}})
def write(path, text):
    open(path, "wb").write(text if isinstance(text, bytes) else text.encode())
def end(signal=None, handoff=None, **result):
    reply()
    for name, text in (("handoff.md", handoff), ("signal", signal)):
        if text is not None:
            write(".tower/" + name, text)
    emit(**{{"type": "result", "is_error": False, **result}})
with open({log!r}, "a+") as log:
    log.write(json.dumps({{"argv": sys.argv, "prompt": sys.stdin.read(), "env": dict(os.environ)}}) + "\\n")
    log.seek(0)
    number = len(log.readlines())
sessions = {sessions!r}
exec(sessions[min(number, len(sessions)) - 1])
"""


class FakeClaude:
    """For what the real client cannot be made to do, or what does not depend on it.

    Each session is a line of Python. The last is repeated.
    """

    def __init__(self, scratch, *sessions):
        self._log = scratch.write(scratch.root / "fake.jsonl", "")
        scratch.fake("claude", _FAKE.format(log=str(self._log), sessions=sessions))

    def calls(self, field="prompt"):
        return [json.loads(line)[field] for line in self._log.read_text().splitlines()]
