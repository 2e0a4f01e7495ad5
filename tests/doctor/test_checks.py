import re
from typing import get_args

from tests.support import programs
from tower.doctor.findings import CheckName


def test_a_healthy_install_gets_a_line_for_each_check(doctor):
    output = doctor.passes()

    passed = re.findall(r"^ok +(\w+)", output, re.MULTILINE)
    assert passed == ["client", "settings", "hooks", "statusline", "compaction", "state"]
    assert "Claude Code 2.1.400" in output
    assert "at 450,000 tokens" in output
    assert "never: statusline, SessionStart" in output


def test_the_manual_explains_every_check():
    manual = (programs.CHECKOUT / "docs" / "install.md").read_text()

    assert [name for name in get_args(CheckName) if f"| `{name}` |" not in manual] == []
