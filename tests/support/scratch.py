"""A made-up user: a home with a space and an apostrophe in its name, a project, and ways to run Tower."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support import programs

TOWER = str(Path(sys.executable).parent / "tower")

# PATH holds these alone, so no client of this machine is within reach. Nor are date, timeout, flock or jq.
BASICS = (
    "awk basename bash cat chmod cp cut dirname echo env false find git grep head id ln ls mkdir mktemp mv "
    "node nohup printf ps pwd readlink rm sed seq setsid sh sleep sort tail tee test touch tr true uname wc "
    "which yes"
)
_FOUND = {name: shutil.which(name, path=programs.OUTSIDE.get("PATH")) for name in BASICS.split()}


class Scratch:
    def __init__(self, root):
        self.root = root
        self.home = root / "Jo O'Neil"
        self.project = root / "project"
        self.state = root / "state"
        self.bin = root / "bin"
        self.stack = ExitStack()
        for folder in (self.home, self.project, self.bin):
            folder.mkdir()
        for name, path in _FOUND.items():
            if path:
                (self.bin / name).symlink_to(path)

    def environment(self):
        return {
            "HOME": str(self.home),
            "TOWER_STATE_DIR": str(self.state),
            "PATH": str(self.bin),
            "SHELL": str(self.bin / "bash"),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TZ": "UTC",
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def close(self):
        self.stack.close()

    def link(self, program, name=None):
        (self.bin / (name or program.name)).symlink_to(program)

    def fake(self, name, source):
        """Put a Python script on PATH."""
        self.write(self.bin / name, f"#!{sys.executable}\n{source}").chmod(0o755)

    def write(self, path, content):
        """Write text, bytes or JSON. A relative path is in the project."""
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *argv, input="", env=None, cwd=None, timeout=120):
        """`env` adds to the scratch environment."""
        return subprocess.run(
            [str(word) for word in argv],
            input=input,
            env=os.environ | (env or {}),
            cwd=cwd or self.project,
            capture_output=True,
            text=isinstance(input, str),
            timeout=timeout,
        )

    def tower(self, *arguments, **options):
        return self.run(TOWER, *arguments, **options)

    def start(self, *argv, **options):
        """A process that is ended with the test. Its output, both kinds, is on `stdout`."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen([str(word) for word in argv], text=True, **streams | options)
        self.stack.callback(_end, process)
        return process

    def git(self, *arguments):
        done = self.run("git", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def repository(self):
        """Make the project a repository with one commit."""
        self.write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.test\n")
        self.git("init", "-q", "-b", "main")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")


def _end(process):
    process.terminate()
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def eventually(probe, what="", timeout=60):
    """Wait for `probe` to give something true, and give that. `what` may be a function."""
    deadline = time.monotonic() + timeout
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting: {what() if callable(what) else what}"
        time.sleep(0.05)
    return found
