"""A fresh clone, and ways to install it with no network."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import programs
from tower.standin.script import Reply, write

WHEELS = programs.TOOLS / "wheels-{}.{}".format(*sys.version_info)


class Machine:
    """A machine that has never seen Tower, and at first has neither Python nor uv."""

    def __init__(self, scratch):
        self._scratch = scratch
        self.python = Path(os.path.realpath(sys.executable))
        self.uv = Path(sys.executable).parent / "uv"
        self.clone = scratch.home / "my code" / "tower"
        self.tower = scratch.home / ".local" / "bin" / "tower"
        self.settings = scratch.home / ".claude" / "settings.json"

    def has_python(self, name="python3"):
        self._scratch.link(self.python, name)

    def has_uv(self):
        self.has_python()
        self._scratch.link(self.uv)

    def runs(self, *argv, status=0, **options):
        done = self._scratch.run(*argv, timeout=170, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def prompt_notice(self):
        """Run the statusline at 96% and then the prompt hook, each as the settings have it."""
        settings = json.loads(self.settings.read_text())
        reading = json.loads((programs.SAMPLES / "statusline" / "at-96.json").read_text())
        reading["rate_limits"]["five_hour"]["resets_at"] = int(time.time()) + 3600
        prompt = (programs.SAMPLES / "hooks" / "UserPromptSubmit.json").read_text()
        shutil.rmtree(self._scratch.state, ignore_errors=True)
        self.runs("sh", "-c", settings["statusLine"]["command"], input=json.dumps(reading))
        return self.runs(
            "sh", "-c", settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"], input=prompt
        )

    def finishing_session(self):
        """A model that hands off, and says that it is done."""
        folder = self._scratch.project / ".tower"
        return [Reply(tools=[write(folder / "handoff.md", "Finished."), write(folder / "signal", "DONE")])]


@pytest.fixture(scope="session")
def origin(tmp_path_factory):
    """A repository of the working tree as it stands, committed or not."""
    folder = tmp_path_factory.mktemp("origin")
    git, env = programs.system("git"), {"HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    for arguments in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Tower"]):
        tree = [] if "init" in arguments else [f"--work-tree={programs.CHECKOUT}"]
        subprocess.run([git, *tree, *arguments], cwd=folder, env=env, check=True)
    return folder


@pytest.fixture
def machine(scratch, origin, monkeypatch):
    if not WHEELS.is_dir():
        programs.missing("the wheelhouse")
    offline = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": WHEELS.as_uri()}
    offline |= {"UV_OFFLINE": "1", "UV_NO_CONFIG": "1", "UV_FIND_LINKS": WHEELS.as_uri()}
    for name, value in offline.items():
        monkeypatch.setenv(name, value)
    made = Machine(scratch)
    scratch.git("clone", "-q", origin, made.clone)
    return made
