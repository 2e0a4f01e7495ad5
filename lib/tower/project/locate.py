"""Finding the run that a folder belongs to.

A run is stored under its project's path. Two cases need more than that. A worktree that Tower made belongs to
the run that made it. And a project that was moved still has the mark that its run left in it.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tower.core.errors import TowerError
from tower.project import folder, root, runs, worktree
from tower.project.runs import Run, RunStore
from tower.store import files

_LONGEST_MARK = 100


class Located(NamedTuple):
    project: str
    store: RunStore  # It may hold no run yet.


def locate(start: str) -> Located:
    """Return the project around the folder `start`, and the store of its run."""
    project = root.find(start)
    if checkout := worktree.checkout_of(project):
        for store, run in _stored_runs():
            if run.worktree and run.worktree.path == project:
                return Located(checkout, store)
        return Located(checkout, RunStore.of(checkout))

    own_store = RunStore.of(project)
    if not os.path.exists(own_store.record):
        for store, run in _stored_runs():
            is_projects_main_run = store.path == RunStore.of(run.project).path
            if is_projects_main_run and _has_mark(project, run) and not _has_mark(run.project, run):
                return Located(project, store)
    return Located(project, own_store)


def task_runs(project: str) -> list[tuple[RunStore, Run]]:
    """Return the runs that the queue has made in worktrees of this project, the latest first."""
    found = [(store, run) for store, run in _stored_runs() if store.task_id and run.project == project]
    return sorted(found, key=lambda stored: stored[0].last_activity(), reverse=True)


def by_id(run_id: str, stores: list[RunStore]) -> tuple[RunStore, Run] | None:
    """Return the run with this id, if it is in one of these stores or was replaced there."""
    for store in stores:
        if run := _with_id(store, run_id):
            return store, run
        for earlier in store.earlier():
            if run := _with_id(earlier, run_id):
                return earlier, run
    return None


def _with_id(store: RunStore, run_id: str) -> Run | None:
    with suppress(TowerError, OSError):
        run = store.load()
        if run and run.id == run_id:
            return run
    return None


def follow_move(located: Located) -> RunStore:
    """Return the run's store, after renaming it if its project has moved."""
    project, store = located
    usual_store = RunStore.of(project)
    if store.path == usual_store.path or store.is_running():
        return store
    run = store.load()
    if run is None or store.path != RunStore.of(run.project).path:
        return store
    if os.path.exists(usual_store.record):
        return store
    if os.path.exists(usual_store.path):  # A loop that could not start has left its lock there.
        os.rename(usual_store.path, tempfile.mkdtemp(prefix="unused-", dir=store.path))
    os.rename(store.path, usual_store.path)
    return usual_store


def leave_mark(run: Run) -> None:
    """Mark the project as the run's. A checkout that has the run's worktree is left untouched."""
    if run.worktree is None and not _has_mark(run.project, run):
        folder.write(run.project, folder.RUN_ID, run.id.encode())


def _has_mark(project: str, run: Run) -> bool:
    if run.worktree:
        notes = os.path.join(project, ".git", "worktrees", os.path.basename(run.worktree.path), "gitdir")
        return os.path.isfile(notes) and (files.read_text(notes, 4096) or "").startswith(run.worktree.path)
    return bool(run.id) and folder.read(project, folder.RUN_ID, _LONGEST_MARK) == run.id.encode()


def _stored_runs() -> Iterator[tuple[RunStore, Run]]:
    for store in runs.stores():
        with suppress(TowerError, OSError):
            if run := store.load():
                yield store, run
