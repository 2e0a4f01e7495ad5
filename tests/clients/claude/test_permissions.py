from tower.clients.claude import permissions

SUBSHELL_ON_THREE_LINES = "(\n  make\n)"


def test_a_command_is_allowed_as_a_whole_and_step_by_step():
    rules = permissions.rules_for_command("make && make test")

    assert rules == ["Bash(make && make test)", "Bash(make)", "Bash(make test)"]


def test_a_closing_bracket_on_its_own_line_is_not_a_step():
    assert "Bash()" not in permissions.rules_for_command(SUBSHELL_ON_THREE_LINES)
