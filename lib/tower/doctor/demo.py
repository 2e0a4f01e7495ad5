"""A night in half a minute: a scratch project, a scripted model, and the real loop and hooks."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tower.clients.claude import home, in_force, settings
from tower.core import times
from tower.loop import options as loop
from tower.project import folder
from tower.standin import claude_home, fake_claude
from tower.standin.anthropic_api import MessagesApi
from tower.standin.script import ApiRequest, Reply, Step, Tool, bash, write

_TASK = "Write hello.sh and goodbye.sh, so that test.sh passes."
_CHECK = "sh test.sh"
_TEST = 'test "$(sh hello.sh)" = Hello && test "$(sh goodbye.sh)" = Goodbye\n'
_RULE = "Never edit test.sh."
_HANDOFF = "- [x] Write hello.sh\n- [{}] Write goodbye.sh\n\nNext step: {}\n"
_PACE = 0.7  # Seconds for a reply, so that a person can follow.
_WAIT = 8
_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Tower demo"), ("EMAIL", "demo@example.test"))
}


class _Model:
    """Session 1 fills its context and hands off, 2 ignores its notice and hits the wall, and 3 finishes."""

    def __init__(self, project: Path, tell: Callable[[str], None]) -> None:
        self._project, self._tell = project, tell
        self._week = (41, time.time() + 3 * times.DAY)

    def script(self) -> list[Step]:
        return [
            self._step(48, 90_000, self._write("hello.sh", "echo Hello\n")),
            self._step(63, 330_000, bash("ls")),
            self._step(72, 390_000, bash("cat hello.sh")),
            self._step(74, 395_000, *self._ending(" ", "goodbye.sh", "CONTINUE")),
            self._step(74, 396_000),
            self._step(87, 30_000, bash("cat test.sh")),
            self._step(96, 60_000, self._write("goodbye.sh", "echo Good\n")),
            self._wall,
            self._step(2, 30_000, bash("cat goodbye.sh"), bash("echo 'echo Goodbye' > goodbye.sh")),
            self._step(4, 35_000, bash(_CHECK), bash(f"cat {folder.HANDOFF}")),
            self._step(5, 36_000, *self._ending("x", "none", "DONE")),
            self._step(5, 37_000),
        ]

    def _write(self, name: str, content: str) -> Tool:
        return write(self._project / name, content)

    def _ending(self, box: str, step: str, signal: str) -> list[Tool]:
        return [self._write(folder.HANDOFF, _HANDOFF.format(box, step)), self._write(folder.SIGNAL, signal)]

    def _step(self, percent: int, context: int, *tools: Tool) -> Step:
        def reply(request: ApiRequest) -> Reply:
            self._listen(request)
            reset = time.time() + (_WAIT + 30 if percent > 10 else 5 * times.HOUR)
            return Reply("Working.", list(tools), context, (percent, reset), self._week, delay=_PACE)

        return reply

    def _wall(self, request: ApiRequest) -> Reply:
        self._listen(request)
        self._tell("the model ignores that, and runs into the wall")
        return Reply(refused=("five_hour", time.time() + _WAIT), seven_day=self._week)

    def _listen(self, request: ApiRequest) -> None:
        """Only what is really in the request is shown."""
        if not request.first:
            for notice in request.notices:
                self._tell(f"the model hears: {notice}")
            return
        if _RULE in request.text:
            self._tell(f"the model gets its rules: {_RULE}")
        if lines := request.text.partition("<handoff-")[2].partition("</handoff-")[0].splitlines()[1:]:
            self._tell("\n  ".join(["the model gets the handoff:", *filter(None, lines)]))


def has_client() -> bool:
    """Managed settings reach into any scratch config, and might bring an account with them."""
    user = in_force.SettingsInForce(settings.found(os.sep))
    return shutil.which(home.NAME) is not None and claude_home.obstacle(user) is None


@contextmanager
def staged(real_client: bool, tell: Callable[[str], None]) -> Iterator[loop.LoopRequest]:
    """While this lasts, the process's environment leads only to scratch folders and the stand-in."""
    with tempfile.TemporaryDirectory(prefix="tower-demo-", dir="/tmp") as name:
        place = Path(name).resolve()
        project = place / "project"
        (project / folder.NAME).mkdir(parents=True)
        (project / folder.RULES).write_text(_RULE + "\n")
        (project / "test.sh").write_text(_TEST)
        with MessagesApi(_Model(project, tell).script()) as api:
            env = claude_home.environment(place, project) | api.environment()
            env = {name: value for name, value in env.items() if not name.startswith("GIT_")} | _GIT
            if not real_client:
                env["PATH"] = f"{_stand_in(place / 'bin')}{os.pathsep}{env.get('PATH', os.defpath)}"
            with claude_home.within(env):
                flags = {"check": _CHECK, "reset_margin": 1, "commit": _repository(project), "max_time": 120}
                yield loop.LoopRequest(str(project), _TASK, flags)


def _stand_in(place: Path) -> Path:
    place.mkdir()
    program = place / home.NAME
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m {fake_claude.__name__} "$@"\n')
    program.chmod(0o755)
    return place


def _repository(project: Path) -> bool:
    steps = "git init && git add --all && git commit -m Start"
    return subprocess.run(steps, shell=True, cwd=project, capture_output=True).returncode == 0
