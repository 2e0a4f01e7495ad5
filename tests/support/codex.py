"""The real Codex against the stand-in API."""

from tests.support import codex_home as codex_scratch
from tests.support.openai_api import ResponsesApi


class Codex:
    def __init__(self, scratch, monkeypatch):
        self._scratch, self._monkeypatch = scratch, monkeypatch
        self.home = scratch.home / ".codex"
        self.config = self.home / "config.toml"

    def serve(self, script=(), *, login=True, settings="", plan="plus"):
        """Start a stand-in, and point every client that the test starts from now on at it.

        With `login` the user is a made-up ChatGPT subscriber; without, a custom provider takes an API key.
        `settings` is more TOML for config.toml.
        """
        scratch = self._scratch
        api = scratch.stack.enter_context(ResponsesApi(script, plan))
        variables = codex_scratch.prepare(
            scratch.home, scratch.project, api.url, login=login, settings=settings
        )
        for name, value in (variables | api.environment()).items():
            self._monkeypatch.setenv(name, value)
        return api

    def headless(self, prompt, *arguments, status=0):
        done = self._scratch.run(
            "codex", "exec", "--json", "--skip-git-repo-check", *arguments, "-", input=prompt
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def rollouts(self):
        return sorted(self.home.glob("sessions/*/*/*/rollout-*.jsonl"))
