"""The checks of the state folder and the config, and the notes of past runs."""

import os
import re

import pytest

from tests.support import programs
from tower.store import faults

ANOTHER_USER = 12345


def make_read_only(folder):
    folder.mkdir(0o500)


def make_as_a_link(folder):
    folder.symlink_to(folder.parent)


def make_for_another_user(folder):
    if os.getuid() != 0:
        pytest.skip("only root can give a folder away")
    folder.mkdir()
    os.chown(folder, ANOTHER_USER, ANOTHER_USER)


@pytest.mark.parametrize(
    ("make_folder", "reason"),
    [
        (make_read_only, "is not writable"),
        (make_as_a_link, "is a link"),
        (make_for_another_user, "belongs to another user"),
    ],
)
def test_an_unusable_state_folder_is_a_failure_that_says_why(doctor, scratch, make_folder, reason):
    make_folder(scratch.state)

    failure = doctor.only_failure()

    assert reason in failure.message
    assert "TOWER_STATE_DIR" in failure.fix


def test_hooks_that_write_where_this_shell_does_not_read_are_a_failure(doctor, scratch):
    with doctor.editing_settings() as settings:
        settings["env"] = {"TOWER_STATE_DIR": f"{scratch.root}/other"}

    assert doctor.only_failure().fix == f"export TOWER_STATE_DIR={scratch.root}/other"


def test_a_feature_that_is_switched_off_is_a_note(doctor, scratch):
    scratch.write(".tower/config.json", {"quota": {"notices": False}})

    assert "switched off: quota.notices" in doctor.passes()


def test_a_bad_value_in_the_config_is_a_failure(doctor, scratch):
    scratch.write(".tower/config.json", {"quota": {"inform_at": "high"}})

    assert "quota.inform_at must be" in doctor.only_failure().message


def test_the_last_run_of_a_hook_is_a_note(doctor, scratch):
    prompt = (programs.SAMPLES / "hooks" / "UserPromptSubmit.json").read_text()
    hook = doctor.settings()["hooks"]["UserPromptSubmit"][0]["hooks"][0]
    scratch.run("sh", "-c", hook["command"], input=prompt)

    assert re.search(r"\d+s ago: UserPromptSubmit", doctor.passes())


def test_a_logged_fault_is_a_note(doctor):
    faults.Boundary().report("eviction", "disk full")

    assert "eviction: disk full" in doctor.passes()
