"""install.sh, from a fresh clone in a home folder whose name has a space and an apostrophe."""

import shutil

from tests.support import programs

BROKEN_PYENV_SHIM = "#!/bin/sh\nexit 127\n"


def test_without_uv_it_installs_a_working_tower_on_the_newest_usable_python(machine, scratch):
    scratch.link(programs.other_python("python3.9"), "python3")
    scratch.write(scratch.bin / "python3.20", BROKEN_PYENV_SHIM).chmod(0o755)
    machine.add_python("python3.10")

    output = machine.run(machine.clone / "install.sh")

    assert (machine.clone / ".venv" / "bin" / "python").resolve() == machine.python
    assert "tower 0." in machine.run(machine.tower, "--version")
    assert "is not on your PATH" in output
    assert "5-hour 96%" in machine.notice_at_96_percent()
    assert scratch.git("-C", machine.clone, "status", "--porcelain") == ""


def test_its_flags_go_to_tower_install(machine, scratch):
    machine.add_uv()
    with_tower_on_path = {"PATH": f"{machine.tower.parent}:{scratch.bin}"}

    preview = machine.run(machine.clone / "install.sh", "--dry-run", env=with_tower_on_path)
    assert "Would wire" in preview
    assert not machine.settings_file.exists()
    assert not machine.tower.exists()

    output = machine.run(
        "sh", "install.sh", "--compact-at", "300k", env=with_tower_on_path, cwd=machine.clone
    )
    assert machine.settings()["autoCompactWindow"] == 333_000
    assert "uv = " in (machine.clone / ".venv" / "pyvenv.cfg").read_text()
    assert "PATH" not in output
    assert "Setting Tower up" not in output
    assert "5-hour 96%" in machine.notice_at_96_percent()


def test_with_only_apples_python_it_stops_and_says_how_to_get_uv(machine, scratch):
    scratch.link(programs.other_python("python3.9"), "python3")

    output = machine.run(machine.clone / "install.sh", status=1)

    assert "Python 3.10 or newer" in output
    assert "brew install uv" in output
    assert not machine.settings_file.exists()
    assert not machine.tower.exists()


def test_another_program_called_tower_is_left_alone(machine, scratch):
    machine.add_uv()
    scratch.write(machine.tower, "another program")

    output = machine.run(machine.clone / "install.sh")

    assert machine.tower.read_text() == "another program"
    assert "is another program" in output


def test_a_checkout_that_was_moved_is_set_up_and_installed_again(machine, scratch):
    machine.add_uv()
    machine.run(machine.clone / "install.sh")
    moved = machine.clone.rename(scratch.home / "moved")

    machine.run(moved / "install.sh")

    assert "my code" not in machine.settings_file.read_text()
    assert "tower 0." in machine.run(machine.tower, "--version")
    assert "5-hour 96%" in machine.notice_at_96_percent()


def test_deleting_the_checkout_blocks_nothing(machine, scratch, claude):
    machine.add_uv()
    scratch.write(machine.settings_file, {"statusLine": {"type": "command", "command": "wc -c"}})
    machine.run(machine.clone / "install.sh")
    shutil.rmtree(machine.clone)
    api = claude.serve(machine.replies_that_finish())

    claude.headless("hello")
    statusline = machine.run("sh", "-c", machine.settings()["statusLine"]["command"], input="12345")

    assert len(api.of("main")) == 2
    assert (scratch.project / ".tower" / "signal").exists()
    assert statusline.strip() == "5"


def test_a_set_up_that_failed_is_tried_again(machine, scratch):
    machine.add_uv()
    script = machine.clone / "install.sh"
    without_packages = {"UV_FIND_LINKS": str(scratch.project)}

    first_output = machine.run(script, env=without_packages, status=1)
    second_output = machine.run(script)

    assert "dependencies could not be installed" in first_output
    assert "Wired Tower" in second_output
