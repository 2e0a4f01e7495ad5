"""Choosing the history that a search covers: one session's, one project's or one transcript's."""

from __future__ import annotations

import functools
import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from tower.clients.claude import history, home
from tower.clients.history import HistoryFile
from tower.core import loop_terms
from tower.core.errors import Status, TowerError
from tower.project import root, worktree

ScopeKind = Literal["session", "project", "transcript"]

Warn = Callable[[str], None]  # Takes a line that the user should see besides the answer.


class SearchScope(NamedTuple):
    kind: ScopeKind
    name: str  # The session's id, or the path of the project or the transcript.
    sources: list[HistoryFile]

    @property
    def key(self) -> str:
        """What identifies the scope. Scopes with the same key share an index."""
        return f"{home.config_dir()}\n{self.kind}\n{self.name}"


def default_scope(warn: Warn) -> SearchScope:
    """Return this session, or outside a session this project.

    Under the loop the scope is also the project, because the loop's task spans many sessions.
    """
    session_id = history.current_session_id(os.environ)
    if not session_id or os.environ.get(loop_terms.SESSION_VARIABLE):
        return project_scope(warn)
    transcripts = history.session_transcripts(session_id)
    if not transcripts:
        warn("this session has no transcript on disk, so the project is searched")
        return project_scope(warn)
    sources = []
    for transcript in transcripts:
        sources += _session_sources(transcript)
    return SearchScope("session", session_id, sources)


def transcript_scope(path: str) -> SearchScope:
    """Return one transcript, with its subagents' transcripts and its saved output."""
    if not history.is_transcript(path):
        raise TowerError(
            f"{path} is not a Claude Code transcript, which has one JSON record on each line",
            hint=f"transcripts are the .jsonl files under {home.config_dir()}",
            status=Status.USAGE,
        )
    path = os.path.realpath(path)
    return SearchScope("transcript", path, _session_sources(path))


def project_scope(warn: Warn) -> SearchScope:
    """Return every session that started in this project, or in a worktree that the loop made for it."""
    project = _current_project()
    project = worktree.checkout_of(project) or project
    sources = _sessions_in(project, _is_in_project, warn)
    for worktree_folder in worktree.folders_of(project):
        sources += _sessions_in(worktree_folder, _is_under, warn)
    return SearchScope("project", project, list(dict.fromkeys(sources)))


def _sessions_in(top: str, belongs: Callable[[str, str], bool], warn: Warn) -> list[HistoryFile]:
    """Return the files of each session whose starting folder belongs to `top`."""
    belongs = functools.cache(belongs)  # Most sessions start in the same few folders.
    sources = []
    for transcript in history.candidate_transcripts(top):
        with skip_if_unreadable(transcript, warn):
            if belongs(history.starting_folder(transcript, guess=top), top):
                sources += history.session_files(transcript)
    return sources


@contextmanager
def skip_if_unreadable(path: str, warn: Warn) -> Iterator[None]:
    """Turn an OSError in the block into a warning, so that one unreadable file does not hide the others."""
    try:
        yield
    except OSError as error:
        warn(f"{path} cannot be read ({error.strerror}), so it is not searched")


def _session_sources(transcript: str) -> list[HistoryFile]:
    sources = history.session_files(transcript)
    for subagent_transcript in history.old_subagent_transcripts(transcript):
        sources += history.session_files(subagent_transcript)
    return sources


def _current_project() -> str:
    """Return the root of the project that holds the working folder.

    A session's shell may have moved into a subfolder. Without git, only the folder in which the session
    started then tells where the project begins.
    """
    working_folder = os.getcwd()
    if session_id := history.current_session_id(os.environ):
        for transcript in history.session_transcripts(session_id):
            if starting_folder := history.starting_folder(transcript):
                project = root.find(starting_folder)
                if _is_in_project(working_folder, project):
                    return project
    return root.find(working_folder)


def _is_in_project(folder: str, project: str) -> bool:
    """Return whether `folder` is in the project, and not in another work tree that is nested in it."""
    if not os.path.isabs(folder) or "\0" in folder:
        return False
    folder_root = root.find(folder)
    if _as_prefix(folder_root) == _as_prefix(project):
        return True
    if not _is_under(folder_root, project):
        return False
    return not os.path.exists(os.path.join(folder_root, ".git"))


def _is_under(folder: str, top: str) -> bool:
    return _as_prefix(folder).startswith(_as_prefix(top))


def _as_prefix(folder: str) -> str:
    """Return the path in one Unicode form and with a final slash, so that `/app2` is not under `/app`."""
    return os.path.join(unicodedata.normalize("NFC", folder), "")
