"""A wheel and a git URL, installed outside the checkout with pip and with `uv tool`."""

import re
import shutil
import sys
import urllib.request
from contextlib import suppress

import pytest

from tests.support import programs
from tests.support.scratch import eventually


def wheel(machine, scratch):
    machine.runs(
        machine.uv, "build", "--wheel", "--python", machine.python, "-o", scratch.root, machine.clone
    )
    return max(scratch.root.glob("*.whl"))


def git_url(machine, scratch):
    scratch.git("clone", "-q", "--bare", machine.clone, scratch.root / "tower.git")
    return f"git+file://{scratch.root}/tower.git"


def with_pip(machine, scratch, source):
    venv = scratch.home / "venv"
    machine.runs(machine.python, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    machine.runs(*pip, "install", "--no-compile", source)
    return venv / "bin" / "tower"


def with_uv(machine, scratch, source):
    machine.runs(machine.uv, "tool", "install", "--reinstall", "--python", machine.python, source)
    return machine.tower


def fetch(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return reply.read().decode()


@pytest.mark.parametrize("install", [with_pip, with_uv])
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_tower_runs_its_hooks_loop_and_page(machine, scratch, claude, source, install):
    tower = install(machine, scratch, source(machine, scratch))
    shutil.rmtree(machine.clone)
    scratch.repository()
    scratch.write(".tower/rules.md", "Never force-push.")
    api = claude.serve(machine.finishing_session())

    machine.runs(tower, "loop", "Work")
    assert "Never force-push." in api.of("main")[0].text

    machine.runs(tower, "install")
    assert "5-hour 96%" in machine.prompt_notice()

    server = scratch.start(tower, "serve", "--port", "0")
    address = server.stdout.readline().split()[-1]
    site, page = address.partition("/?")[0], eventually(lambda: fetch(address), "the page")
    assets = re.findall(r'(?:src|href)="/?([^":]+\.(?:js|css))[^"]*"', page)
    assert assets and all(fetch(f"{site}/{asset}") for asset in assets)


@pytest.mark.parametrize(("source", "install"), [(wheel, with_pip), (git_url, with_uv)])
def test_an_installed_tower_plays_the_demo(machine, scratch, source, install):
    tower = install(machine, scratch, source(machine, scratch))
    shutil.rmtree(machine.clone)

    said = machine.runs(tower, "demo")

    assert "scripted" in said and "[tower]" in said


def test_an_upgrade_leaves_the_wired_hooks_working(machine, scratch):
    tower = with_uv(machine, scratch, wheel(machine, scratch))
    machine.runs(tower, "install")
    project = machine.clone / "pyproject.toml"
    project.write_text(re.sub(r'(?m)^version = ".*"', 'version = "9.0"', project.read_text()))

    with_uv(machine, scratch, wheel(machine, scratch))

    assert machine.runs(tower, "--version") == "tower 9.0\n"
    assert "5-hour 96%" in machine.prompt_notice()
    assert "Nothing to change" in machine.runs(tower, "install")


def test_the_hooks_outlast_a_change_of_the_environments_python(machine, scratch):
    built = wheel(machine, scratch)
    machine.runs(with_uv(machine, scratch, built), "install")
    venv = machine.tower.resolve().parents[1]

    # 3.9 is the one other version that is sure to be here. It is enough for the hooks.
    machine.runs(programs.other_python("python3.9"), "-m", "venv", "--clear", venv)
    machine.runs(
        venv / "bin" / "python", "-m", "pip", "install", "--no-deps", "--ignore-requires-python", built
    )

    assert [it.name for it in (venv / "lib").iterdir()] == ["python3.9"]
    assert "5-hour 96%" in machine.prompt_notice()
