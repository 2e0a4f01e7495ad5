"""The real Claude Code against the stand-in API."""

import time

from tests.support.logins import claude_login, claude_profile
from tests.support.tmux import Terminal
from tower.clients import wiring
from tower.core import times
from tower.standin import claude_home as claude_scratch
from tower.standin.anthropic_api import MessagesApi


class Claude:
    def __init__(self, scratch, monkeypatch):
        self._scratch, self._monkeypatch = scratch, monkeypatch
        self.settings = scratch.home / ".claude" / "settings.json"
        self._export(claude_scratch.prepare(scratch.home, scratch.project))

    def _export(self, variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, value)

    def serve(self, script=(), subagents=None):
        """Start a stand-in, and point every client that the test starts from now on at it."""
        api = self._scratch.stack.enter_context(MessagesApi(script, subagents))
        self._export(api.environment())
        return api

    def log_in(self, fable_week=None, fetched_ago=0):
        """After `serve`: use a stored login in place of the token.

        The client fetches usage only from the real server, so `fable_week` is put into its cache.
        """
        self._monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
        claude_login(self._scratch, self.settings.parent)
        claude_profile(self._scratch, "jo")
        if fable_week is None:
            return
        percent, resets_at = fable_week
        limit = {
            "kind": "weekly_scoped",
            "group": "weekly",
            "severity": "normal",
            "is_active": True,
            "percent": percent,
            "resets_at": times.iso(resets_at),
            "scope": {"model": {"display_name": "Fable"}},
        }
        usage = {
            "five_hour": {"utilization": 12, "resets_at": times.iso(int(time.time()) + times.HOUR)},
            "seven_day": {"utilization": 34, "resets_at": times.iso(resets_at)},
            "limits": [limit],
        }
        cached = {
            "fetchedAtMs": int(1000 * (time.time() - fetched_ago)),
            "accountUuid": "jo",
            "utilization": usage,
        }
        claude_profile(self._scratch, "jo", cachedUsageUtilization=cached)

    def install(self, *flags):
        done = self._scratch.tower("install", *flags)
        assert done.returncode == 0, done.stderr

    def wire(self, events, **settings):
        """Settings with Tower's statusline and only some of its hooks."""
        site = wiring.this_installation()
        hooks = {
            event: it
            for event, it in wiring.hook_groups(wiring.CLAUDE_HOOKS, site).items()
            if event in events
        }
        line = {"type": "command", "command": wiring.statusline_command(site)}
        self._scratch.write(self.settings, {"hooks": hooks, "statusLine": line, **settings})

    def headless(self, prompt, *arguments, allow="Bash,Read,Write,Edit,Agent"):
        allowed = ["--allowedTools", allow] if allow else []
        done = self._scratch.run("claude", "-p", *arguments, *allowed, input=prompt)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def interactive(self, *arguments, ready="UNKNOWN"):
        """The client on a terminal, once its statusline shows `ready`."""
        argv = ["claude", "--permission-mode", "default", "--allowedTools", "Bash", *arguments]
        terminal = Terminal(self._scratch, argv)
        terminal.wait_for(ready)
        return terminal
