"""The README's commands run, and the manual keeps up with the code."""

import json
import os
import re
import shlex

import pytest

from tests.support import programs
from tests.support.loop import ending
from tower.cli import loop
from tower.cli.main import COMMANDS
from tower.standin.script import bash
from tower.store.config import SETTINGS

README = programs.CHECKOUT / "README.md"
DOCS = programs.CHECKOUT / "docs"


@pytest.mark.timeout(400)
def test_the_readmes_commands_run_in_order_from_a_fresh_clone(machine, scratch, claude, monkeypatch):
    machine.has_uv()
    monkeypatch.setenv("PATH", f"{machine.tower.parent}:{os.environ['PATH']}")
    scratch.write(scratch.bin / "make", "#!/bin/sh\n: > built\n").chmod(0o755)
    claude.serve(ending("- [x] Make the tests pass", "DONE", bash("make all")))
    *commands, itself = "".join(re.findall(r"```sh\n(.*?)```", README.read_text(), re.S)).splitlines()
    assert (commands[0], itself) == ("loop/loop.sh --demo", "tests/run")

    said = ""
    for command in commands:
        if command.startswith("tower serve"):
            server = scratch.start(*shlex.split(command, comments=True), "--port", "0")
            assert any("http://127.0.0.1:" in line for line in server.stdout)
        else:
            folder = machine.clone if command.startswith(("loop/", "./")) else scratch.project
            typed = command.replace("/path/to/tower", shlex.quote(str(machine.clone)))
            said += machine.runs("sh", "-c", typed, cwd=folder)

    assert "[x] Make the tests pass" in said and "Denied" not in said, said
    assert "To see one whole" in said
    assert not machine.settings.exists()


def test_every_command_setting_and_flag_of_the_loop_is_in_the_manual():
    reference, overnight = (DOCS / "settings.md").read_text(), (DOCS / "overnight.md").read_text()

    assert [name for name in COMMANDS if f"`tower {name}`" not in reference] == []
    assert [
        key for key, it in SETTINGS.items() if f"| `{key}` | `{json.dumps(it.default)}` |" not in reference
    ] == []
    assert [
        flag
        for it in loop.command.params
        for flag in it.opts
        if flag[0] == "-" and f"`{flag}" not in overnight
    ] == []


@pytest.mark.parametrize("page", [README, *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w-]", "", it.lower().replace(" ", "-")) for it in headings]
