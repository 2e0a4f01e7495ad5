"""A program on a real terminal."""

import os
import shlex
import time
from contextlib import suppress

import psutil

from tests.support import programs
from tests.support.scratch import eventually


class Terminal:
    def __init__(self, scratch, argv, columns=140, rows=50):
        self._scratch = scratch
        self._base = [
            programs.system("tmux"),
            "-u",
            "-f",
            os.devnull,
            "-S",
            scratch.root / f"tmux-{id(self)}",
        ]
        command = shlex.join(map(str, argv)) + '; echo "exit $?"; sleep 600'
        self._tmux("new-session", "-d", "-x", columns, "-y", rows, "-c", scratch.project, command)
        self._server = psutil.Process(int(self._tmux("display-message", "-p", "#{pid}")))
        scratch.stack.callback(self.close)

    def _tmux(self, *arguments):
        done = self._scratch.run(*self._base, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def screen(self):
        return self._tmux("capture-pane", "-p", "-J", "-S", "-200")

    def wait_for(self, text):
        eventually(lambda: text in self.screen(), lambda: f"{text!r} on\n{self.screen()}")

    def type(self, line):
        self._tmux("send-keys", "-l", line)
        time.sleep(0.5)  # Sent together, the Enter would be taken as part of a paste.
        self.press("Enter")

    def press(self, key):
        self._tmux("send-keys", key)

    def close(self):
        if self._server.is_running():
            for process in [*self._server.children(recursive=True), self._server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
