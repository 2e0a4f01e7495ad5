"""`.tower/decisions.md`: the decisions and failed approaches of a run, to which the agent only adds.

A handoff is rewritten by every session, and its older facts wear away. This file does not: whatever a session
takes out of it is put back. The user may edit it freely while no session runs.
"""

from __future__ import annotations

from tower.project import folder
from tower.project.runs import LARGEST_HANDOFF, RunStore
from tower.store import files, paths


class DecisionLog:
    def __init__(self, project: str, store: RunStore) -> None:
        self._project = project
        self._store = store

    def prepare_for_session(self) -> str:
        """Take the file as the user left it, put it back if it is gone, and return it."""
        in_project = self._read_in_project()
        return self._save(in_project if in_project.strip() else self._read_kept())

    def keep(self) -> None:
        """Keep what the session has added so far, in case it goes on to overwrite that."""
        self._store_kept(_with_additions(self._read_kept(), self._read_in_project()))

    def settle(self) -> None:
        """Keep what a session added, and put back what it took out."""
        self._save(_with_additions(self._read_kept(), self._read_in_project()))

    def _save(self, decisions: str) -> str:
        self._store_kept(decisions)
        if decisions != self._read_in_project():
            folder.write(self._project, folder.DECISIONS, decisions.encode("utf-8", "replace"))
        return decisions

    def _store_kept(self, decisions: str) -> None:
        if decisions != self._read_kept():
            paths.make_private_dir(self._store.handoffs)
            files.replace(self._store.decisions, decisions.encode("utf-8", "replace"))

    def _read_kept(self) -> str:
        return files.read_text(self._store.decisions) or ""

    def _read_in_project(self) -> str:
        return files.decode(folder.read_whole(self._project, folder.DECISIONS, LARGEST_HANDOFF))


def _with_additions(kept: str, written: str) -> str:
    """Return `kept`, followed by what `written` adds to it."""
    if written.startswith(kept):
        return written
    known_lines = {line.strip() for line in kept.splitlines()}
    added = [line for line in written.splitlines() if line.strip() not in known_lines]
    if not any(line.strip() for line in added):
        return kept
    return "\n".join([kept.rstrip("\n"), *added, ""])
