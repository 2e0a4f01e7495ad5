import pytest

from tower.clients.claude import permissions

SUBSHELL_ON_THREE_LINES = "(\n  make\n)"


def test_a_command_is_allowed_as_a_whole_and_step_by_step():
    rules = permissions.rules_for_command("make && make test")

    assert rules == ["Bash(make && make test)", "Bash(make)", "Bash(make test)"]


def test_a_closing_bracket_on_its_own_line_is_not_a_step():
    assert "Bash()" not in permissions.rules_for_command(SUBSHELL_ON_THREE_LINES)


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [
        ("Bash(tower search:*)", True),
        ("Bash(tower * words)", True),
        ("Bash(*)", True),
        ("Bash(tower search)", False),
        ("Bash(tower search words*words)", False),
        ("Bash([z-a]*)", False),
    ],
)
def test_only_a_star_is_special_in_a_rule(rule, allowed):
    assert permissions.lets_run("tower search words", [{"permissions": {"allow": [rule]}}]) == allowed
