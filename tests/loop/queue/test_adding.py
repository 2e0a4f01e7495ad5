"""`add` checks a task at once, and the stored list loses nothing."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.loop import BAD_USAGE, NO_SUBSCRIPTION
from tower.loop.queue.tasks import QueueStore, Task


@pytest.fixture(autouse=True)
def client(queue):
    queue.use_fake_client()


def test_a_task_is_listed_with_its_project(queue, scratch):
    queue.add("Job-a")

    (task,) = queue.tasks()

    expected = {"id": 1, "project": str(scratch.project), "task": "Job-a", "state": "queued", "why": ""}
    assert expected.items() <= task.items()


def test_adding_leaves_the_project_untouched(queue, scratch):
    queue.add("Job-a", "--worktree", "--protect", "tests")

    assert os.listdir(scratch.project) == [".git"]
    assert scratch.git("branch", "--format=%(refname:short)") == "main\n"


def test_first_puts_a_task_at_the_head_of_the_list(queue):
    queue.add("Job-a")
    queue.add("Job-b", "--first")

    assert [task["id"] for task in queue.tasks()] == [2, 1]


def test_the_id_of_a_removed_task_is_not_given_again(queue):
    queue.add("Job-a")
    queue("remove", 1)

    assert "task 2" in queue.add("Job-b")


def test_one_unknown_id_removes_nothing(queue):
    queue.add("Job-a")

    assert "no task 7" in queue("remove", 1, 7, status=BAD_USAGE)
    assert queue.states() == ["queued"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--agent", "codex"], "`codex` is not on PATH"),
        (["--protect", ":(nonsense)x"], "nonsense"),
        (["--agent-args", "codex=-x"], "not an agent of this run"),
        (["--until", "25:00"], "time of day"),
        (["--new"], "never replaces"),
        (["--recheck"], "tower queue run"),
    ],
)
def test_a_task_that_could_not_run_is_refused(queue, flags, cause):
    assert cause in queue.add("Job-a", *flags, status=BAD_USAGE)
    assert queue.tasks() == []


def test_a_task_is_needed(queue):
    assert "A task is needed" in queue("add", "--commit", status=BAD_USAGE)


def test_commit_is_refused_without_an_identity(queue, scratch):
    scratch.write(scratch.home / ".gitconfig", "[user]\nuseConfigOnly = true\n")

    assert "user.email" in queue.add("Job-a", "--commit", status=BAD_USAGE)


def test_worktree_is_refused_without_a_first_commit(queue, scratch):
    scratch.run("git", "init", queue.folder("fresh"))

    assert "has none yet" in queue.add("Job-a", "--worktree", project="fresh", status=BAD_USAGE)


def test_files_that_may_yet_be_committed_get_only_a_reminder(queue, scratch):
    scratch.write("draft.txt", "x")

    assert "commit these first: draft.txt" in queue.add("Job-a", "--commit")


def test_a_task_that_would_be_billed_is_refused(queue, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")

    assert "ANTHROPIC_API_KEY" in queue.add("Job-a", status=NO_SUBSCRIPTION)


def test_allow_billing_is_never_stored(queue, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    queue.add("Job-a", "--allow-billing")

    queue.run(status=NO_SUBSCRIPTION)

    assert queue.sessions() == ""


@pytest.mark.parametrize("content", ["", '{"tasks": [{"id": 1}]}', '{"version": 2, "tasks": []}'])
def test_a_list_that_cannot_be_used_is_never_written_over(queue, scratch, content):
    path = scratch.write(QueueStore().list, content)

    assert str(path) in queue.add("Job-a", status=BAD_USAGE)
    assert path.read_text() == content


def test_a_list_that_an_editor_saved_is_read_the_same(queue):
    queue.add("Job-a é")
    before = queue.tasks()
    path = Path(QueueStore().list)

    edited = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    path.write_bytes(edited.encode("utf-8-sig"))

    assert queue.tasks() == before


def test_edits_at_the_same_moment_all_survive():
    def append(number):
        with QueueStore().editing() as listed:
            listed.tasks.append(Task(number, "/project", "Task", "run"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(1, 25)))

    assert len(QueueStore().load().tasks) == 24


def test_a_tasks_text_cannot_control_the_terminal(queue):
    queue.add("Job-a \x1b]0;title\x07")

    assert "\x1b" not in queue()
