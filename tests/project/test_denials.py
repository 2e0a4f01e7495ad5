import shlex

from tower.core.events import Denied
from tower.project import denials

RELAY = {"agents": ["codex", "claude"]}


def test_denials_with_no_remedy_are_the_same_only_if_their_calls_are():
    later = [Denied("Bash: b", ""), Denied("Bash: a", "")]

    assert denials.repeated([Denied("Bash: a", "")], later) == [Denied("Bash: a", "")]


def test_the_first_agents_arguments_come_after_every_flag():
    flags = denials.flags_to_allow([("codex", "-x"), ("claude", "-y 'a b'")], RELAY)

    assert flags == """--agent-args "claude=-y 'a b'" -- -x"""


def test_a_shell_expands_nothing_in_a_later_agents_arguments(scratch):
    remedy = shlex.join(["--allowedTools", 'Bash(make "$X" `y`)'])
    flags = denials.flags_to_allow([("claude", remedy)], RELAY)

    assert scratch.run("sh", "-c", f"printf '%s\\n' {flags}").stdout == f"--agent-args\nclaude={remedy}\n"


def test_an_agent_that_has_left_the_run_gets_no_advice():
    assert denials.flags_to_allow([("claude", "-y")], {"agents": ["codex"]}) is None


def test_a_remedy_that_is_in_force_is_not_advised_again():
    assert denials.flags_to_allow([("claude", "-y")], {"client_arguments": {"claude": ["-y"]}}) is None
