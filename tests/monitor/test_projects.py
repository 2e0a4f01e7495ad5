import json
import os
import re
import shutil
import time

import pytest

from tests.monitor.nights import CHECKLIST, FakeRun
from tower.monitor import projects

COUNTS = {"open": 1, "parked": 1, "closed": 2}


def by_name():
    return {project["name"]: project for project in projects.listing()["projects"]}


def test_with_no_project_it_says_how_to_start_one(scratch):
    assert "tower loop" in scratch.tower("projects").stdout
    assert json.loads(scratch.tower("projects", "--json").stdout)["projects"] == []


def test_each_project_has_its_state_activity_and_counts_and_running_ones_come_first(scratch):
    FakeRun(scratch, "finished", handoff="- [x] All of it", minutes_ago=5).end("done")
    FakeRun(scratch, "asking", minutes_ago=130).end("blocked")
    FakeRun(scratch, "killed", handoff=None, minutes_ago=20).wait(60)
    FakeRun(scratch, "busy", minutes_ago=30).session("claude").keep_running()
    paused = FakeRun(scratch, "paused", minutes_ago=40).wait(100).keep_running()

    done = scratch.tower("projects")

    until = time.strftime("%H:%M", time.localtime(paused.run.waiting_until))
    assert [
        re.split(r"\s{2,}", line.strip()) for line in done.stdout.splitlines() if re.search(r"\w", line)
    ] == [
        ["Project", "State", "Last activity", "Open", "Parked", "Closed"],
        ["~/busy", "working", "30m ago", "1", "1", "2"],
        ["~/paused", f"waiting until {until}", "40m ago", "1", "1", "2"],
        ["~/finished", "done", "5m ago", "0", "0", "1"],
        ["~/killed", "died", "20m ago", "-", "-", "-"],
        ["~/asking", "blocked", "2h10m ago", "1", "1", "2"],
        ["Total", "3", "3", "7"],
        ["5 projects: 1 working, 1 waiting, 1 blocked, 1 died, 1 done"],
    ]


def test_the_json_has_whole_paths_and_epoch_seconds(scratch):
    night = FakeRun(scratch, "app", minutes_ago=10).session("claude", 5).wait(60).keep_running()

    found = json.loads(scratch.tower("projects", "--json").stdout)

    assert (found["version"], found["totals"]) == (1, COUNTS)
    assert found["projects"] == [
        {
            "id": os.path.basename(night.store.path),
            "name": "~/app",
            "path": str(night.project),
            "task": "Port the parser",
            "state": "waiting",
            "waiting_until": night.run.waiting_until,
            "last_activity": int(night.at),
            "sessions": 1,
            "checklist": COUNTS,
            "problem": None,
        }
    ]


def test_a_deleted_folder_keeps_its_row_with_the_last_handoff_that_was_kept(scratch):
    night = FakeRun(scratch, "gone").end("stuck")
    night.store.keep_handoff(CHECKLIST.encode())
    shutil.rmtree(night.project)

    row = by_name()["~/gone"]

    assert (row["state"], row["checklist"], row["problem"]) == ("stuck", COUNTS, "the folder is gone")


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ('{"version": 1, "proj', "is damaged"),
        ({"version": 99}, "newer Tower"),
        ({"project": "/x", "task": "y", "state": "dozing"}, "unknown state 'dozing'"),
        (None, "not a regular file"),
    ],
)
def test_a_damaged_record_costs_only_its_row(scratch, record, problem):
    FakeRun(scratch, "sound").end("done")
    path = FakeRun(scratch, "spoilt").store.record
    os.unlink(path)
    if record is None:
        os.mkfifo(path)
    else:
        scratch.write(path, record)

    done = scratch.tower("projects")

    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(rf"{re.escape(path)}.*{problem}", done.stdout)
    assert re.search(r"^~/sound +done", done.stdout, re.MULTILINE)
    assert "2 projects: 1 done, 1 unreadable" in done.stdout


def test_the_list_opens_no_journal(scratch):
    night = FakeRun(scratch, "app").end("done")
    os.unlink(night.store.journal)
    os.mkdir(night.store.journal)

    assert (by_name()["~/app"]["state"], by_name()["~/app"]["problem"]) == ("done", None)


@pytest.mark.parametrize("columns", [40, 80])
def test_a_path_stays_text_and_the_table_fits_the_terminal(scratch, columns):
    FakeRun(scratch, "[red]한글\x1b]0;x\x07\udcff").wait(3000).keep_running()

    shown = scratch.tower("projects", env={"COLUMNS": str(columns)}).stdout

    assert "[red]" in shown
    assert "\x1b" not in shown
    assert "…" not in shown
    assert "waiting until" in shown
    assert max(map(len, shown.splitlines())) <= columns


def test_the_counts_follow_a_handoff_that_changes(scratch):
    night = FakeRun(scratch, "app").end("done")
    by_name()
    assert by_name()["~/app"]["checklist"] == COUNTS

    night.hand_off("- [x] All of it")

    assert by_name()["~/app"]["checklist"] == {"open": 0, "parked": 0, "closed": 1}
