"""The real Codex, in a scratch home, against the stand-in API."""

from tests.support import codex_home
from tests.support.openai_api import ResponsesApi


class Codex:
    """What the `codex` fixture gives a test."""

    def __init__(self, scratch, monkeypatch):
        self._scratch = scratch
        self._monkeypatch = monkeypatch
        self.home = scratch.home / ".codex"
        self.config = self.home / "config.toml"

    def serve(self, script=(), *, login=True, settings="", plan="plus"):
        """Start a stand-in, and point every client that the test starts from now on at it.

        With `login` the user is a made-up ChatGPT subscriber. Without it, a custom provider takes an API
        key. `settings` is more TOML for config.toml.
        """
        scratch = self._scratch
        api = scratch.stack.enter_context(ResponsesApi(script, plan))
        variables = codex_home.prepare(scratch.home, scratch.project, api.url, login=login, settings=settings)
        for name, value in (variables | api.environment()).items():
            self._monkeypatch.setenv(name, value)
        return api

    def headless(self, prompt, *arguments, status=0):
        """Run `codex exec`, which must exit with `status`, and return the finished process."""
        argv = ["codex", "exec", "--json", "--skip-git-repo-check", *arguments, "-"]
        process = self._scratch.run(*argv, input=prompt)
        assert process.returncode == status, process.stdout + process.stderr
        return process

    def rollouts(self):
        """Return the paths of the rollouts that Codex has written, oldest first."""
        return sorted(self.home.glob("sessions/*/*/*/rollout-*.jsonl"))
