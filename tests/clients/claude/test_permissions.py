import pytest

from tower.clients.claude import permissions

SUBSHELL_ON_THREE_LINES = "(\n  make\n)"


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("make all", ["Bash(make:*)"]),
        ("git commit -a", ["Bash(git commit:*)"]),
        ("cd lib && make 2>&1 | tail", ["Bash(make:*)"]),
        ("echo 'a; b'", ["Bash(echo:*)"]),
        ("for name in a b; do node $name; done", ["Bash(node:*)"]),
        ("python3 <<END\nimport os\nEND", ["Bash(python3:*)"]),
        (SUBSHELL_ON_THREE_LINES, ["Bash(make:*)"]),
        ("", ["Bash"]),
    ],
)
def test_a_denied_command_gets_a_rule_for_each_program_that_needs_one(command, rules):
    assert permissions.rules_for_denied_call("Bash", {"command": command}) == rules


def test_a_denied_write_gets_an_edit_rule_for_its_absolute_path():
    assert permissions.rules_for_denied_call("Write", {"file_path": "/a/b"}) == ["Edit(//a/b)"]


def test_a_command_is_allowed_as_a_whole_and_step_by_step():
    rules = permissions.rules_for_command("make && make test")

    assert rules == ["Bash(make && make test)", "Bash(make)", "Bash(make test)"]


def test_a_closing_bracket_on_its_own_line_is_not_a_step():
    assert "Bash()" not in permissions.rules_for_command(SUBSHELL_ON_THREE_LINES)
