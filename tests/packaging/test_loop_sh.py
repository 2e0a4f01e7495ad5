"""loop/loop.sh, from a fresh clone in a home folder whose name has a space and an apostrophe."""

import os
import signal

import psutil
import pytest

from tests.support.scratch import eventually
from tower.standin.script import Reply


@pytest.fixture
def loop_sh(machine):
    machine.add_uv()
    return machine.clone / "loop" / "loop.sh"


def test_through_a_link_it_runs_the_task_without_installing_tower(loop_sh, machine, scratch, claude):
    scratch.repository()
    scratch.link(os.path.relpath(loop_sh, scratch.bin), "overnight")
    api = claude.serve(machine.replies_that_finish())
    task = "Fix Jo's  $HOME *"

    machine.run("overnight", task)

    assert task in api.of("main")[0].text
    assert not machine.settings_file.exists()
    assert not machine.tower.exists()


def test_it_becomes_the_loop_so_that_nohup_and_signals_work(loop_sh, machine, scratch, claude):
    scratch.repository()
    api = claude.serve([Reply(delay=120)])
    loop = scratch.start("nohup", loop_sh, "Work")
    eventually(lambda: api.of("main"), "the first request")
    process = psutil.Process(loop.pid)
    assert str(machine.clone / ".venv" / "bin" / "tower") in process.cmdline()

    loop.send_signal(signal.SIGHUP)
    with pytest.raises(psutil.TimeoutExpired):
        process.wait(1)

    loop.terminate()
    assert loop.wait(60) == 128 + signal.SIGTERM


def test_it_plays_the_demo_on_a_machine_with_no_client(loop_sh, machine):
    output = machine.run(loop_sh, "--demo")

    assert "scripted" in output
    assert "[tower]" in output


def test_two_first_runs_at_the_same_moment_set_up_once(loop_sh, scratch):
    runs = [scratch.start(loop_sh, "--help") for _ in range(2)]

    output = "".join(run.stdout.read() for run in runs)

    assert output.count("Setting Tower up") == 1
    assert output.count("Usage: tower loop") == 2


def test_a_new_dependency_is_installed_on_the_next_run(loop_sh, machine):
    python = machine.clone / ".venv" / "bin" / "python"
    machine.run(loop_sh, "--help")
    machine.run(python, "-c", "import pathspec", status=1)
    pyproject = machine.clone / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace("\ndependencies = [", '\ndependencies = ["pathspec",'))

    machine.run(loop_sh, "--help")

    machine.run(python, "-c", "import pathspec")
