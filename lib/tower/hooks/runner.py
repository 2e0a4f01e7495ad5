"""One run of a hook: what it was told, what it will answer, and the boundary around its features."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tower.clients import hook_protocol
from tower.clients.hook_protocol import HookAnswer, HookClient
from tower.core import loop_terms
from tower.core.json_fields import (
    parse_object,
)
from tower.core.session_state import SessionState
from tower.project import root
from tower.store import faults, sessions, stdio
from tower.store.config import Config

_CODEX = "--codex"


class Hook:
    def __init__(self, client: HookClient, raw: bytes, boundary: faults.Boundary, answer: HookAnswer) -> None:
        self.client, self.answer, self.boundary = client, answer, boundary
        self.call = client.read(parse_object(raw))
        boundary.session = self.call.session
        self.argument = next((word for word in sys.argv[1:] if word != _CODEX), None)
        self.reports = self.argument in (None, "1")  # Of the runs for one event, one tells the person.
        self.now = round(time.time(), 3)
        self.project = root.find(self.call.folder)
        way_up = os.path.relpath(self.project, os.path.realpath(self.call.folder))
        self.to_root = "" if way_up == os.curdir else way_up + os.sep  # From where the client started.
        self.config = Config(self.project)
        self.terms = self._terms()
        self.locked = False
        for problem in self.config.problems if self.reports else ():
            boundary.report("config", problem)

    @contextmanager
    def marks(self) -> Iterator[SessionState]:
        """This agent's marks, kept when the block ends. Without the lock they can still be read."""
        with self.boundary.session_state(self.call.session, self.call.agent, self.now) as (
            marks,
            self.locked,
        ):
            if self.terms and not self.call.agent:
                marks.loop = self.terms.mark
            marks.model = self.call.model or marks.model
            yield marks

    def _terms(self) -> loop_terms.Terms | None:
        """The loop's, unless this is a client that its session started. That session's hooks ran first."""
        terms = loop_terms.read(os.environ, self.client.NAME)
        with self.boundary.around("state"):
            if terms and not sessions.claim_loop_mark(terms.mark, self.call.session):
                return None
        return terms


def run(event: str, serve: Callable[[Hook], None]) -> None:
    """The whole of a hook's executable. It never fails, and never fails unseen."""
    boundary, answer = faults.Boundary(shown=event != "PreCompact"), HookAnswer()
    codex = _CODEX in sys.argv
    if codex and event == "PostToolBatch":
        event = "PostToolUse"
    hook = None
    with boundary.around(event):
        hook = Hook(_client(codex), stdio.checked(stdio.take()), boundary, answer)
        serve(hook)
    with boundary.around("state"):
        faults.note_run(f"codex-{event}" if codex else event)
    answer.to_person += boundary.news
    if boundary.unlogged and event == "SessionStart" and (hook is None or hook.reports):
        answer.to_person.append(f"[tower] Fault: {boundary.unlogged}. `tower doctor` says more.")
    with boundary.around("output"):
        stdio.give(hook_protocol.output(event, answer).encode("utf-8", "replace"))
    stdio.leave()


def _client(codex: bool) -> HookClient:
    if codex:
        from tower.clients.codex import hooks as codex_hooks

        return codex_hooks
    from tower.clients.claude import hooks as claude_hooks

    return claude_hooks
