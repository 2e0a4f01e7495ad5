"""The real Claude Code, in a scratch home, against the stand-in API."""

import time

from tests.support.logins import claude_login, claude_profile
from tests.support.tmux import Terminal
from tower.clients import wiring
from tower.core import times
from tower.standin import claude_home
from tower.standin.anthropic_api import MessagesApi

_USER = "jo"


class Claude:
    """What the `claude` fixture gives a test."""

    def __init__(self, scratch, monkeypatch):
        self._scratch = scratch
        self._monkeypatch = monkeypatch
        self.settings = scratch.home / ".claude" / "settings.json"
        self._export(claude_home.prepare(scratch.home, scratch.project))

    def _export(self, variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, value)

    def serve(self, script=(), subagents=None):
        """Start a stand-in, and point every client that the test starts from now on at it."""
        api = self._scratch.stack.enter_context(MessagesApi(script, subagents))
        self._export(api.environment())
        return api

    def log_in(self, fable_week=None, fetched_ago=0):
        """Replace the token that `serve` set with a stored login.

        `fable_week` is the percentage and the reset of Fable's weekly window. The client fetches usage only
        from the real server, so these go into its cache, as if fetched `fetched_ago` seconds ago.
        """
        self._monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
        claude_login(self._scratch, self.settings.parent)
        claude_profile(self._scratch, _USER)
        if fable_week is not None:
            percent, resets_at = fable_week
            cache = _usage_cache(percent, resets_at, fetched_at=time.time() - fetched_ago)
            claude_profile(self._scratch, _USER, cachedUsageUtilization=cache)

    def install(self, *flags):
        """Run `tower install`, which must succeed."""
        process = self._scratch.tower("install", *flags)
        assert process.returncode == 0, process.stderr

    def wire(self, events, **settings):
        """Write user settings that have Tower's statusline, its hooks for `events` alone, and `settings`."""
        installation = wiring.this_installation()
        all_hooks = wiring.hook_groups(wiring.CLAUDE_HOOKS, installation)
        hooks = {event: groups for event, groups in all_hooks.items() if event in events}
        statusline = {"type": "command", "command": wiring.statusline_command(installation)}
        self._scratch.write(self.settings, {"hooks": hooks, "statusLine": statusline, **settings})

    def headless(self, prompt, *arguments, allow="Bash,Read,Write,Edit,Agent"):
        """Run `claude -p`, which must succeed, and return the finished process."""
        allow_flag = ["--allowedTools", allow] if allow else []
        process = self._scratch.run("claude", "-p", *arguments, *allow_flag, input=prompt)
        assert process.returncode == 0, process.stdout + process.stderr
        return process

    def interactive(self, *arguments, ready="UNKNOWN"):
        """Start the client on a terminal, and return the terminal once its statusline shows `ready`."""
        argv = ["claude", "--permission-mode", "default", "--allowedTools", "Bash", *arguments]
        terminal = Terminal(self._scratch, argv)
        terminal.wait_for(ready)
        return terminal


def _usage_cache(fable_percent, week_resets_at, fetched_at):
    """Return the client's `cachedUsageUtilization`, with 12% of five hours and 34% of the week used."""
    fable_limit = {
        "kind": "weekly_scoped",
        "group": "weekly",
        "severity": "normal",
        "is_active": True,
        "percent": fable_percent,
        "resets_at": times.iso(week_resets_at),
        "scope": {"model": {"display_name": "Fable"}},
    }
    usage = {
        "five_hour": {"utilization": 12, "resets_at": times.iso(int(time.time()) + times.HOUR)},
        "seven_day": {"utilization": 34, "resets_at": times.iso(week_resets_at)},
        "limits": [fable_limit],
    }
    return {"fetchedAtMs": int(1000 * fetched_at), "accountUuid": _USER, "utilization": usage}
