"""Tower from a wheel and from a git URL, installed outside the checkout with pip and with `uv tool`."""

import re
import shutil
import sys
import urllib.request

import pytest

from tests.support import programs
from tests.support.scratch import eventually


def wheel(machine, scratch):
    return machine.build_wheel()


def git_url(machine, scratch):
    scratch.git("clone", "-q", "--bare", machine.clone, scratch.root / "tower.git")
    return f"git+file://{scratch.root}/tower.git"


def install_with_pip(machine, scratch, source):
    """Install `source` into a new virtual environment, and return the path of its `tower`."""
    venv = scratch.home / "venv"
    machine.run(machine.python, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    machine.run(*pip, "install", "--no-compile", source)
    return venv / "bin" / "tower"


def install_with_uv(machine, scratch, source):
    """Install `source` as a uv tool, and return the path of its `tower`."""
    machine.run(machine.uv, "tool", "install", "--reinstall", "--python", machine.python, source)
    return machine.tower


def fetch(url):
    """Return the text at a URL, or None if it cannot be had yet."""
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(url) as response:
            return response.read().decode()
    except OSError:
        return None


def check_that_the_page_and_its_assets_load(scratch, tower):
    server = scratch.start(tower, "serve", "--port", "0")
    address = server.stdout.readline().split()[-1]
    site, _, _ = address.partition("/?")
    page = eventually(lambda: fetch(address), "the page")

    assets = re.findall(r'(?:src|href)="/?([^":]+\.(?:js|css))[^"]*"', page)
    assert assets
    for asset in assets:
        assert fetch(f"{site}/{asset}"), asset


@pytest.mark.parametrize(("make_source", "install"), [(wheel, install_with_pip), (git_url, install_with_uv)])
def test_an_installed_tower_works_without_the_clone(machine, scratch, claude, make_source, install):
    tower = install(machine, scratch, make_source(machine, scratch))
    shutil.rmtree(machine.clone)
    scratch.repository()
    scratch.write(".tower/rules.md", "Never force-push.")
    api = claude.serve(machine.replies_that_finish())

    machine.run(tower, "loop", "Work")
    assert "Never force-push." in api.of("main")[0].text

    machine.run(tower, "install")
    assert "5-hour 96%" in machine.notice_at_96_percent()

    check_that_the_page_and_its_assets_load(scratch, tower)


def test_an_installed_tower_plays_the_demo(machine, scratch):
    tower = install_with_uv(machine, scratch, wheel(machine, scratch))
    shutil.rmtree(machine.clone)

    output = machine.run(tower, "demo")

    assert "scripted" in output
    assert "[tower]" in output


def test_an_upgrade_leaves_the_installed_hooks_working(machine, scratch):
    tower = install_with_uv(machine, scratch, machine.build_wheel())
    machine.run(tower, "install")
    pyproject = machine.clone / "pyproject.toml"
    pyproject.write_text(re.sub(r'(?m)^version = ".*"', 'version = "9.0"', pyproject.read_text()))

    install_with_uv(machine, scratch, machine.build_wheel())

    assert machine.run(tower, "--version") == "tower 9.0\n"
    assert "5-hour 96%" in machine.notice_at_96_percent()
    assert "Nothing to change" in machine.run(tower, "install")


def test_the_hooks_still_work_after_the_environment_gets_another_python(machine, scratch):
    wheel_file = machine.build_wheel()
    tower = install_with_uv(machine, scratch, wheel_file)
    machine.run(tower, "install")
    venv = tower.resolve().parent.parent

    # Python 3.9 is too old for the `tower` command, but it is enough for the hooks.
    machine.run(programs.other_python("python3.9"), "-m", "venv", "--clear", venv)
    pip = [venv / "bin" / "python", "-m", "pip"]
    machine.run(*pip, "install", "--no-deps", "--ignore-requires-python", wheel_file)

    assert [folder.name for folder in (venv / "lib").iterdir()] == ["python3.9"]
    assert "5-hour 96%" in machine.notice_at_96_percent()
