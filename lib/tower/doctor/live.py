"""The proof: a short scripted session on the user's own client, read from the model's side."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tower.clients.claude import compaction
from tower.clients.claude.in_force import SettingsInForce
from tower.core import text, times
from tower.core.errors import TowerError
from tower.core.json_fields import Json
from tower.core.session_state import ContextUsage
from tower.doctor.findings import Finding, failure, ok
from tower.standin import claude_home, terminal
from tower.standin.anthropic_api import MessagesApi
from tower.standin.script import ApiRequest, Reply, Step, bash
from tower.store import faults, state

_FIRST_PROMPT, _SECOND_PROMPT = "Hello from tower doctor.", "Carry on."
_RULE_AT_START = "Never force-push."
_RULE_ADDED = "Never force-push, and never skip a test."
_CLIENT_PATIENCE = 20
_STATUSLINE_PATIENCE = 8
_REWIRE = "tower install  # rewrites Tower's entries"


class _Scene:
    """Two turns. The first reports 87% of the quota; the second fills the context until it is compacted."""

    def __init__(self, project: Path, client_version: str) -> None:
        self._client_version = client_version
        self.settings: Json = {}
        self._rules = project / ".tower" / "rules.md"
        self._rules.parent.mkdir(parents=True)
        self._rules.write_text(_RULE_AT_START)
        now = time.time()
        self._five_hour, self._seven_day = (87, now + 73 * times.MINUTE), (41, now + 3 * times.DAY)
        self.script: list[Step] = [self._reply(20_000), self._climb, self._overflow, self._reply(20_000)]

    def _climb(self, request: ApiRequest) -> Reply:
        return self._reply(int(0.75 * self._point(request)), "echo working")

    def _overflow(self, request: ApiRequest) -> Reply:
        self._rules.write_text(_RULE_ADDED)  # So that no earlier copy can pass for the one after compaction.
        return self._reply(self._point(request) + 2000, "echo still working")

    def _point(self, request: ApiRequest) -> int:
        return compaction.point(
            ContextUsage(0, 0, request.body["model"], None, self._client_version), [self.settings], {}
        )

    def _reply(self, context: int, *commands: str) -> Reply:
        tools = [bash(command) for command in commands]
        return Reply("ok", tools, context, self._five_hour, self._seven_day)


def prove(user: SettingsInForce, client_version: str) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(prefix="tower-", dir="/tmp") as folder:  # Short: it holds sockets.
        place = Path(folder).resolve()
        scene = _Scene(project := place / "project", client_version)
        (project / ".git").mkdir()  # Or a repository above it would be taken for the project.
        with MessagesApi(scene.script) as api:
            env = claude_home.environment(place, project) | api.environment()
            try:
                scene.settings = claude_home.copy_entries(user, env)
            except TowerError as error:
                yield failure("live", str(error), error.hint or "")
                return
            with claude_home.within(env):
                with terminal.started([*claude_home.ARGV, _FIRST_PROMPT], env, project) as client:
                    finished = _play(client, api, len(scene.script))
                findings = list(_heard(api)) if finished else [_stalled(client, api)]
                findings += [failure("live", text.one_line(it), _REWIRE) for it in faults.logged()]
    yield from findings


def _play(client: terminal.Keyboard, api: MessagesApi, requests: int) -> bool:
    if not client.wait(lambda: api.of("main"), _CLIENT_PATIENCE):
        return False
    # If the statusline never records, that shows in the findings.
    client.wait(lambda: state.load().accounts(), _STATUSLINE_PATIENCE)
    client.press(_SECOND_PROMPT)
    for _ in range(_CLIENT_PATIENCE):  # An Enter that comes too soon is taken as part of a paste.
        if client.wait(lambda: len(api.of("main")) > 1, 0.5):
            break
        client.press("\r")
    return client.wait(lambda: len(api.of("main")) >= requests, _CLIENT_PATIENCE)


def _heard(api: MessagesApi) -> Iterator[Finding]:
    opening, prompted, climbing, *_, compacted = api.of("main")
    yield _finding("rules", _line(opening, _RULE_AT_START), "at the start", "SessionStart")
    if state.load().accounts():
        yield _finding("quota", _line(prompted, "87%"), "with the next prompt", "UserPromptSubmit")
    else:
        yield failure("quota", f"not heard: the statusline {_did('statusline')} recorded nothing", _REWIRE)
    yield _finding("context", _line(climbing, "URGENT"), "in mid-turn", "PostToolBatch")
    if api.of("compaction"):
        yield _finding("rules", _line(compacted, _RULE_ADDED), "after a compaction", "SessionStart")
    else:
        yield failure("rules", "the client did not compact where Tower expects it to", "claude update")


def _line(request: ApiRequest, words: str) -> str | None:
    """The line with `words`, from where Tower's text begins."""
    found = next((line for line in (*request.notices, *request.news.splitlines()) if words in line), None)
    return found and text.one_line(found, 300)


def _finding(subject: str, line: str | None, when: str, event: str) -> Finding:
    if line:
        return ok(subject, f"{when} the model received: {line}")
    return failure(subject, f"not heard {when}: {event} {_did(event)} nothing reached the model", _REWIRE)


def _did(event: str) -> str:
    return "ran, but" if faults.last_run(event) else "never ran, so"


def _stalled(client: terminal.Keyboard, api: MessagesApi) -> Finding:
    asked = text.plural(len(api.of("main")), "request")
    words = f"the client stopped after {asked}; its screen ends: {client.last_words()}"
    return failure("live", words, "claude doctor")
