"""install.sh, the example settings and loop.sh, each from a fresh clone in an awkward home folder."""

import json
import os
import shutil
import signal

import psutil
import pytest

from tests.support import programs
from tests.support.scratch import eventually
from tower.clients import wiring
from tower.standin.script import Reply


def test_install_sh_makes_a_venv_on_the_newest_python_and_wires_working_hooks(machine, scratch):
    scratch.link(programs.other_python("python3.9"), "python3")
    scratch.write(scratch.bin / "python3.20", "#!/bin/sh\nexit 127\n").chmod(0o755)  # As a pyenv shim does.
    machine.has_python("python3.10")

    said = machine.runs(machine.clone / "install.sh")

    assert (machine.clone / ".venv" / "bin" / "python").resolve() == machine.python
    assert "tower 0." in machine.runs(machine.tower, "--version")
    assert "is not on your PATH" in said
    assert "5-hour 96%" in machine.prompt_notice()
    assert scratch.git("-C", machine.clone, "status", "--porcelain") == ""


def test_install_sh_uses_uv_and_passes_its_flags_on(machine, scratch):
    machine.has_uv()
    path = {"PATH": f"{machine.tower.parent}:{scratch.bin}"}

    assert "Would wire" in machine.runs(machine.clone / "install.sh", "--dry-run", env=path)
    assert not machine.settings.exists() and not machine.tower.exists()
    said = machine.runs("sh", "install.sh", "--compact-at", "300k", env=path, cwd=machine.clone)

    assert "uv = " in (machine.clone / ".venv" / "pyvenv.cfg").read_text()
    assert "PATH" not in said and "Setting Tower up" not in said
    assert json.loads(machine.settings.read_text())["autoCompactWindow"] == 333_000
    assert "5-hour 96%" in machine.prompt_notice()


def test_with_only_apples_python_install_sh_stops_and_says_how_to_get_uv(machine, scratch):
    scratch.link(programs.other_python("python3.9"), "python3")

    said = machine.runs(machine.clone / "install.sh", status=1)

    assert "Python 3.10 or newer" in said and "brew install uv" in said
    assert not machine.settings.exists() and not machine.tower.exists()


def test_install_sh_leaves_another_program_called_tower_alone(machine, scratch):
    machine.has_uv()
    scratch.write(machine.tower, "theirs")

    said = machine.runs(machine.clone / "install.sh")

    assert machine.tower.read_text() == "theirs" and "is another program" in said


def test_a_checkout_that_was_moved_is_set_up_and_wired_afresh(machine, scratch):
    machine.has_uv()
    machine.runs(machine.clone / "install.sh")
    moved = machine.clone.rename(scratch.home / "moved")

    machine.runs(moved / "install.sh")

    assert "my code" not in machine.settings.read_text()
    assert "tower 0." in machine.runs(machine.tower, "--version")
    assert "5-hour 96%" in machine.prompt_notice()


def test_with_the_checkout_deleted_prompts_and_tools_are_not_blocked(machine, scratch, claude):
    machine.has_uv()
    scratch.write(machine.settings, {"statusLine": {"type": "command", "command": "wc -c"}})
    machine.runs(machine.clone / "install.sh")
    shutil.rmtree(machine.clone)
    api = claude.serve(machine.finishing_session())

    claude.headless("hello")

    assert len(api.of("main")) == 2 and (scratch.project / ".tower" / "signal").exists()
    statusline = json.loads(machine.settings.read_text())["statusLine"]["command"]
    assert machine.runs("sh", "-c", statusline, input="12345").strip() == "5"


def test_the_example_is_what_the_installer_writes(scratch):
    assert scratch.tower("install").returncode == 0
    installed, site = (scratch.home / ".claude" / "settings.json").read_text(), wiring.this_installation()

    ours, example = f"{site.python} -I -S {site.folder}", 'python3 -I -S "/path/to/tower"'
    expected = installed.replace(json.dumps(ours, ensure_ascii=False)[1:-1], json.dumps(example)[1:-1])

    assert (programs.CHECKOUT / "settings.example.json").read_text() == expected


def test_the_pasted_example_works_on_a_bare_python_39(machine, scratch, claude):
    scratch.link(programs.other_python("python3.9"), "python3")
    example = (machine.clone / "settings.example.json").read_text()
    scratch.write(machine.settings, example.replace("/path/to/tower", str(machine.clone)))
    scratch.write(".tower/rules.md", "Never force-push.")
    api = claude.serve()

    assert "5-hour 96%" in machine.prompt_notice()
    claude.headless("hello")

    assert "Never force-push." in api.of("main")[0].text and "5-hour 96%" in api.of("main")[0].text


def test_loop_sh_sets_itself_up_and_works_in_the_callers_folder(machine, scratch, claude):
    machine.has_uv()
    scratch.repository()
    scratch.link(os.path.relpath(machine.clone / "loop" / "loop.sh", scratch.bin), "overnight")
    api = claude.serve(machine.finishing_session())

    machine.runs("overnight", "Fix Jo's  $HOME *")

    assert "Fix Jo's  $HOME *" in api.of("main")[0].text
    assert not machine.settings.exists() and not machine.tower.exists()


def test_loop_sh_becomes_the_loop_so_that_nohup_and_signals_reach_it(machine, scratch, claude):
    machine.has_uv()
    scratch.repository()
    api = claude.serve([Reply(delay=120)])
    loop = scratch.start("nohup", machine.clone / "loop" / "loop.sh", "Work")
    eventually(lambda: api.of("main"), "the first request")

    assert str(machine.clone / ".venv" / "bin" / "tower") in psutil.Process(loop.pid).cmdline()
    loop.send_signal(signal.SIGHUP)
    with pytest.raises(psutil.TimeoutExpired):
        psutil.Process(loop.pid).wait(1)
    loop.terminate()

    assert loop.wait(60) == 128 + signal.SIGTERM


def test_loop_sh_plays_the_demo_on_a_machine_with_no_client(machine):
    machine.has_uv()

    said = machine.runs(machine.clone / "loop" / "loop.sh", "--demo")

    assert "scripted" in said and "[tower]" in said


def test_two_first_runs_at_once_set_up_once_and_a_new_dependency_is_picked_up(machine, scratch):
    machine.has_uv()
    script, python = machine.clone / "loop" / "loop.sh", machine.clone / ".venv" / "bin" / "python"
    racers = [scratch.start(script, "--help") for _ in range(2)]
    said = "".join(racer.communicate()[0] for racer in racers)
    assert (said.count("Setting Tower up"), said.count("Usage: tower loop")) == (1, 2)
    machine.runs(python, "-c", "import pathspec", status=1)

    project = machine.clone / "pyproject.toml"
    project.write_text(project.read_text().replace("\ndependencies = [", '\ndependencies = ["pathspec",'))
    machine.runs(script, "--help")

    machine.runs(python, "-c", "import pathspec")


def test_a_set_up_that_failed_says_so_and_is_tried_again(machine, scratch):
    machine.has_uv()
    script = machine.clone / "install.sh"

    said = machine.runs(script, env={"UV_FIND_LINKS": str(scratch.project)}, status=1)

    assert "dependencies could not be installed" in said
    assert "Wired Tower" in machine.runs(script)
