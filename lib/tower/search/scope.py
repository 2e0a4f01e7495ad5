"""Which history a search covers: one session's, one project's or one file's."""

from __future__ import annotations

import functools
import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tower.clients.claude import history, home
from tower.clients.claude.history import HistoryFile
from tower.core import loop_terms
from tower.core.errors import Status, TowerError
from tower.project import root

SESSION, PROJECT, TRANSCRIPT = "session", "project", "transcript"

Tell = Callable[[str], None]  # Takes what the person should know besides the answer.


class Scope(NamedTuple):
    kind: str
    name: str  # The session's id, or a path.
    sources: list[HistoryFile]

    @property
    def key(self) -> str:
        """Scopes with the same key share an index."""
        return f"{home.config_dir()}\n{self.kind}\n{self.name}"


def default(tell: Tell) -> Scope:
    """This session; outside one, and under the loop, whose task spans many sessions, this project."""
    session = history.current_session(os.environ)
    if not session or os.environ.get(loop_terms.SESSION_VARIABLE):
        return of_project(tell)
    if transcripts := history.transcripts_of(session):
        return Scope(SESSION, session, [source for path in transcripts for source in _session_sources(path)])
    tell("this session has no transcript on disk, so the project is searched")
    return of_project(tell)


def of_transcript(path: str) -> Scope:
    if not history.is_transcript(path):
        raise TowerError(
            f"{path} is not a Claude Code transcript, which has one JSON record on each line",
            hint=f"transcripts are the .jsonl files under {home.config_dir()}",
            status=Status.USAGE,
        )
    path = os.path.realpath(path)
    return Scope(TRANSCRIPT, path, _session_sources(path))


def of_project(tell: Tell) -> Scope:
    project = _this_project()
    holds = functools.cache(functools.partial(_holds, project))
    sources = []
    for transcript in history.transcripts_near(project):
        with unless_unreadable(transcript, tell):
            if holds(history.started_in(transcript, guess=project)):
                sources += history.sources(transcript)
    return Scope(PROJECT, project, sources)


@contextmanager
def unless_unreadable(path: str, tell: Tell) -> Iterator[None]:
    """One file that cannot be read does not hide the others."""
    try:
        yield
    except OSError as error:
        tell(f"left out {path}: {error.strerror}")


def _session_sources(transcript: str) -> list[HistoryFile]:
    transcripts = [transcript, *history.old_subagents(transcript)]
    return [source for path in transcripts for source in history.sources(path)]


def _this_project() -> str:
    """Without git, only the session knows where the project begins once its shell has moved down."""
    here = os.getcwd()
    session = history.current_session(os.environ)
    for transcript in history.transcripts_of(session) if session else ():
        start = history.started_in(transcript)
        if start and _holds(root.find(start), here):
            return root.find(start)
    return root.find(here)


def _holds(project: str, folder: str) -> bool:
    """Whether `folder` is in the project and not in a work tree of its own below it."""
    if not os.path.isabs(folder) or "\0" in folder:
        return False
    top = root.find(folder)
    outer, inner = (os.path.join(unicodedata.normalize("NFC", path), "") for path in (project, top))
    return inner == outer or (inner.startswith(outer) and not os.path.exists(os.path.join(top, ".git")))
