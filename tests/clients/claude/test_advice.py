"""The rules that are advised. `tests/loop/test_permissions.py` pastes such advice into the real client."""

import random

import pytest

from tower.clients.claude import advice, protected
from tower.clients.claude.permissions import RulesInForce
from tower.core.events import Denier

IN_APP = RulesInForce("/app")


def rules_for(command, in_force=IN_APP):
    return advice.for_call("Bash", {"command": command}, "", in_force)


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("make all", ["Bash(make:*)"]),
        ("git status && git commit -a", ["Bash(git commit:*)"]),
        ("git -C lib commit", ["Bash(git -C lib commit)"]),
        ("cd lib && make 2>&1 | tail", ["Bash(make:*)"]),
        ("rm -rf build && make >/dev/null", ["Bash(make:*)"]),
        ("VAR=x make", ["Bash(VAR=x make:*)"]),
        ("timeout 60 npm run build", ["Bash(npm run build:*)"]),
        ("uv run python -m pytest -x", ["Bash(uv run python -m pytest:*)"]),
        ("python3 tool.py --all", ["Bash(python3 tool.py:*)"]),
        ("python3 -c 'print(1)'", ["Bash(python3 -c 'print(1)')"]),
        ("python3 -c '\nimport os\n'", ["Bash(python3 -c:*)"]),
        ("python3 - <<'END'\nimport os\nEND\nmake", ["Bash(python3 -)", "Bash(make:*)"]),
        ("sudo make install", ["Bash(sudo make install)"]),
        ("ls /usr | head", ["Read(//usr/**)"]),
        ("grep /no/such/text a | make", ["Bash(make:*)"]),
        ("make > /elsewhere/log", ["Bash(make:*)", "Edit(//elsewhere/log)"]),
    ],
)
def test_a_command_gets_the_narrowest_rules(command, rules):
    assert rules_for(command) == rules


@pytest.mark.parametrize(
    "command", ["", "VAR=x", "ls /", "ls ~", "make | sh", "sh -c 'a\nb'", "sudo rm *", "sudo a \x1b[2J"]
)
def test_a_command_that_only_a_sweeping_or_unprintable_rule_would_allow_gets_none(command):
    assert rules_for(command) == []


def test_a_step_that_has_a_rule_gets_no_other():
    assert rules_for("make all && ninja", IN_APP._replace(allow=["Bash(make *)"])) == ["Bash(ninja:*)"]


def test_edits_inside_the_project_need_rules_in_a_mode_that_does_not_accept_them():
    rules = rules_for("touch a && echo > b", IN_APP._replace(accepts_edits=False))

    assert rules == ["Bash(touch a)", "Edit(//app/b)"]


@pytest.mark.parametrize(
    ("tool", "tool_input", "rules"),
    [
        ("Write", {"file_path": "/a/b"}, ["Edit(//a/b)"]),
        ("WebFetch", {"url": "https://example.test/a"}, ["WebFetch(domain:example.test)"]),
        ("Skill", {"skill": "deploy"}, ["Skill(deploy)"]),
        ("mcp__notes__add", {}, ["mcp__notes__add"]),
        ("AskUserQuestion", {}, []),
        ("Write", {}, []),
    ],
)
def test_another_tool_gets_a_rule_for_its_target(tool, tool_input, rules):
    assert advice.for_call(tool, tool_input, "", IN_APP) == rules


@pytest.mark.parametrize(
    ("command", "obstacle"),
    [
        ("make | tee .claude/log", Denier.PROTECTED_PATH),
        ("cd lib && make | tee log", Denier.SAFETY_CHECK),
        ("cp -r a b && make", Denier.SAFETY_CHECK),
        ("make &", Denier.SAFETY_CHECK),
        ("make 'a & b' 2>&1 && make &> log", None),
        ("cd /app && make | tee log", None),
        ("cd lib && make 2>/dev/null", None),
    ],
)
def test_what_would_deny_a_command_in_spite_of_its_rules_is_foreseen(command, obstacle):
    assert advice.next_obstacle(command, "/app") is obstacle


@pytest.mark.parametrize(
    ("tool", "tool_input", "is_towers"),
    [
        ("Edit", {"file_path": "/app/tests/a.py"}, True),
        ("Bash", {"command": "cd tests && echo x > a.py"}, True),
        ("Bash", {"command": "rm -rf tests"}, True),
        ("Edit", {"file_path": "/app/secret"}, False),
        ("Bash", {"command": "curl x > tests/a.py"}, False),
        ("Read", {"file_path": "/app/tests/a.py"}, False),
    ],
)
def test_towers_deny_rules_are_told_from_the_users(tool, tool_input, is_towers):
    in_force = IN_APP._replace(
        users_deny=["Edit(secret)", "Bash(curl:*)"], towers_deny=protected.deny_rules("/app", ["tests/"], [])
    )

    assert advice.is_denied_by_tower(tool, tool_input, in_force) is is_towers


def test_no_command_however_malformed_gets_a_rule_for_the_whole_shell():
    pieces = [*"'\"\\()|&;<>*~$#\n\0 ", "<<", " cd ", " cat ", " rm ", "A=1 ", "sh", " -c ", "/", "\ud800"]
    chance = random.Random(1)
    commands = ["".join(chance.choices(pieces, k=chance.randrange(9))) for _ in range(3000)]

    rules = {rule for command in commands for rule in rules_for(command)}

    assert rules.isdisjoint({"Bash", "Bash()", "Bash(:*)", "Bash(*)", "Bash(A=1:*)", "Bash(sh:*)"})
