"""What counts as progress, and how a run without any ends as stuck."""

import shlex
import shutil

import pytest

from tests.support.loop import CAPPED, FAILING, FakeClaude, configure, ending, prompts

STUCK_AFTER = 3  # The default of `loop.stuck_after`.


@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "outside git"])
@pytest.mark.parametrize(
    ("session", "status"),
    [
        ("write('a', str(number)); end()", CAPPED),
        ("end(handoff=''.join(f'- [x] step {step}\\n' for step in range(number)))", CAPPED),
        ("write('a', 'the same again'); end(handoff=f'- [x] reworded {number}')", FAILING),
    ],
    ids=["changed file", "closed item", "neither"],
)
def test_progress_is_a_changed_file_or_a_closed_item(loop, scratch, in_git, session, status):
    if not in_git:
        shutil.rmtree(scratch.project / ".git")
    configure(scratch, {"loop.stuck_after": 1})
    FakeClaude(scratch, session)

    loop.run("Work", "--max-sessions", "3", status=status)


def test_the_agents_own_commits_are_progress(loop, scratch):
    FakeClaude(
        scratch, "write(f'f{number}', ''); os.system(f'git add . && git commit -qm Step{number}'); end()"
    )

    loop.run("Work", "--max-sessions", "4", status=CAPPED)

    report = loop.report()
    subjects = [commit.split()[-1] for commit in report["commits"]]
    assert subjects == ["Step1", "Step2", "Step3", "Step4"]
    assert report["files"] == ["f1", "f2", "f3", "f4"]


def test_neither_a_new_date_in_the_handoff_nor_the_loops_own_log_is_progress(loop, claude, scratch):
    script = []
    for day in range(9):
        script += ending(f"- [ ] Work\nDay {day}", "CONTINUE")
    api = claude.serve(script)

    with open(scratch.project / "nohup.out", "w") as log:
        process = scratch.start(*loop.argv("Work"), stdout=log)

    assert process.wait(120) == FAILING
    assert loop.report()["outcome"] == "stuck"
    assert len(prompts(api)) == STUCK_AFTER


def test_a_log_that_tee_writes_in_the_project_is_not_progress(loop, scratch):
    client = FakeClaude(scratch, "end()")
    command = shlex.join(loop.argv("Work", "--max-sessions", "5"))

    scratch.run("sh", "-c", f"{command} | tee loop.log")

    assert len(client.prompts()) == STUCK_AFTER
