"""The folder that a run works in, and what the loop does to its files around the agent's work.

A session, a check and a commit hook all run the agent's code. What changes during one of them counts as the
agent's, and the protected files are put back when it ends. What changes at any other time is the user's.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tower.core.json_fields import Json, get_object, parse_object
from tower.loop.commit.committer import Committer
from tower.loop.git import changed_tests
from tower.loop.git.repository import Repository
from tower.loop.git.runner import Git, GitFailed
from tower.loop.options import Options
from tower.loop.protection.restore import Protection, Undone
from tower.project import journal
from tower.project.runs import RunStore
from tower.store import files, paths

_TESTS_FILE_VERSION = 1


class Workspace:
    def __init__(
        self, git: Git, options: Options, store: RunStore, log: Callable[[journal.JournalEvent], None]
    ) -> None:
        self.root = git.folder
        self.repository = Repository(self.root, git)
        self.protection = Protection(git, options.protect, store.protection)
        self.committer = (
            Committer(self.repository, paths.make_private_dir(store.path)) if options.commit else None
        )
        self._options = options
        self._store = store
        self._log = log

    @contextmanager
    def agents_turn(self, session: int) -> Iterator[list[Undone]]:
        """Like `protecting`, and take what changes during the block for the agent's work."""
        if self.committer:
            self._note_whose_turn(self.committer.before_session)
        with self.protecting(session) as undone:
            yield undone
        if self.committer:
            self._note_whose_turn(self.committer.after_session)

    def _note_whose_turn(self, note: Callable[[], None]) -> None:
        """A failure does not end the run, since the agent may have caused it and may put it right."""
        try:
            note()
        except GitFailed as failure:
            self._log(journal.Caution(f"Some of the agent's work may be uncommitted, because {failure}."))

    @contextmanager
    def protecting(self, session: int) -> Iterator[list[Undone]]:
        """Put the protected files back when the block ends. The list that is yielded then has the changes.

        If the block raises, they are put back when the next loop starts.
        """
        undone: list[Undone] = []
        self.protection.before_session()
        yield undone
        undone += self.protection.restore(session)
        self.record_undone(undone, session)

    def record_undone(self, undone: list[Undone], session: int | None) -> None:
        """Add to the journal what was undone. `session` is None for what a killed loop had left."""
        if undone:
            changes = [journal.UndoneChange(path, change) for path, change in undone]
            self._log(journal.Restored(changes, kept_in=self.protection.kept_folder(session)))

    def note_existing_tests(self) -> None:
        """Store the fingerprints of the tests, and of the files that the check names, before the run.

        A resume with another check adds the files that this one names.
        """
        stored = self._load_existing_tests()
        if stored.get("check") == self._options.check:
            return
        snapshot = self.repository.snapshot()
        existing = set(snapshot.fingerprints)
        if snapshot.head:
            existing |= changed_tests.existing_at(self.repository.git, snapshot.head)
        names = changed_tests.among(existing, existing, self._options.check, self.root, self._options.here)
        if stored:  # By now some tests may be the agent's own.
            unnamed = changed_tests.among(existing, existing, None, self.root)
            names = sorted(set(names) - set(unnamed))
        fingerprints = {name: self.repository.fingerprint(name) for name in names}
        record = {
            "version": _TESTS_FILE_VERSION,
            "check": self._options.check,
            "fingerprints": fingerprints | get_object(stored, "fingerprints"),
        }
        files.replace(self._store.existing_tests, json.dumps(record).encode())

    def changed_existing_tests(self) -> list[str]:
        before = get_object(self._load_existing_tests(), "fingerprints")
        return [
            name for name, fingerprint in before.items() if self.repository.fingerprint(name) != fingerprint
        ]

    def _load_existing_tests(self) -> Json:
        return parse_object(files.read_bytes(self._store.existing_tests) or b"")
