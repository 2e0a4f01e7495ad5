"""What an earlier Tower stored opens whole."""

import shutil

import pytest

from tests.support import programs
from tower.core.quota import Account
from tower.loop.options import Options
from tower.project import report, runs
from tower.store import paths, quota_history, refusals, sessions, state
from tower.store.config import Config

CLAUDE = Account("claude", "default", login="whoever")


@pytest.mark.parametrize("stored", sorted((programs.SAMPLES / "stored").iterdir()), ids=lambda it: it.name)
def test_files_of_each_version_open_whole(scratch, stored):
    place = runs.RunStore.of("/home/user/project")
    for folder in (scratch.state, paths.data_dir(), place.path):
        shutil.copytree(stored, folder)

    marks, run = sessions.load("one"), place.load()
    account = report.of(place, run, 0)

    assert {name: it.percent for name, it in state.load().readings(CLAUDE).items()} == {
        "five_hour": 87,
        "seven_day": 41,
    }
    assert (marks.told["five_hour"].level, marks.context_level, marks.usage.tokens) == (2, 1, 700_000)
    assert [it.model for it in refusals.of(CLAUDE, 0)] == ["sonnet"]
    assert [step.percent for step in quota_history.read()] == [87, 41]
    assert Options.of(run.flags, Config(), False).client_arguments == {"claude": ["--model", "sonnet"]}
    assert (account.outcome, account.notes, account.files) == ("stopped", ["A note"], ["a"])
    assert [session.ending for session in account.sessions] == ["clean", "wall"] and account.denials
