"""settings.example.json, which a user can paste instead of running the installer."""

import json

from tests.support import programs
from tower.clients import wiring


def as_written_in_json(text):
    """Return `text` as it appears between the quotes of a JSON string."""
    return json.dumps(text, ensure_ascii=False).removeprefix('"').removesuffix('"')


def test_the_example_is_what_the_installer_writes(scratch):
    assert scratch.tower("install").returncode == 0
    installed = (scratch.home / ".claude" / "settings.json").read_text()
    installation = wiring.this_installation()
    real_prefix = as_written_in_json(f"{installation.python} -I -S {installation.folder}")
    example_prefix = as_written_in_json('python3 -I -S "/path/to/tower"')

    example = (programs.CHECKOUT / "settings.example.json").read_text()

    assert example == installed.replace(real_prefix, example_prefix)


def test_the_pasted_example_works_on_python_39_with_no_packages(machine, scratch, claude):
    scratch.link(programs.other_python("python3.9"), "python3")
    example = (machine.clone / "settings.example.json").read_text()
    scratch.write(machine.settings_file, example.replace("/path/to/tower", str(machine.clone)))
    scratch.write(".tower/rules.md", "Never force-push.")
    api = claude.serve()
    assert "5-hour 96%" in machine.notice_at_96_percent()

    claude.headless("hello")

    first_request = api.of("main")[0]
    assert "Never force-push." in first_request.text
    assert "5-hour 96%" in first_request.text
