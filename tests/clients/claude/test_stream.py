import json

from tower.clients.claude.permissions import RulesInForce
from tower.clients.claude.stream import ClaudeStream
from tower.core import events


def events_of(*records, rules=None):
    reader = ClaudeStream(expected_point=lambda usage: 450_000, model_was_chosen=False, rules=rules)
    return [event for record in records for event in reader.take(json.dumps(record).encode())]


def shell_call(call_id, command):
    block = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}
    return {"type": "assistant", "message": {"id": "reply", "content": [block]}}


def tool_result(call_id):
    return {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": call_id}]}}


def test_a_call_of_a_subshell_on_several_lines_is_read():
    assert events.Called("Bash", "( make )") in events_of(shell_call("first", "(\nmake\n)"))


def test_tools_have_not_returned_while_one_call_is_pending():
    records = [shell_call("first", "make"), shell_call("second", "make"), tool_result("first")]

    assert events.Returned() not in events_of(*records)


def test_tools_have_returned_once_the_last_call_has():
    calls = [shell_call("first", "make"), shell_call("second", "make")]

    assert events.Returned() in events_of(*calls, tool_result("first"), tool_result("second"))


def test_a_denial_by_one_of_towers_deny_rules_is_not_reported():
    rules = RulesInForce("/app", towers_deny=["Edit(//app/tests/**)"])
    decision = {"decision": "reject", "source": "config", "reason_type": "subcommandResults"}
    records = []
    for call_id, command in [("towers", "rm tests/a.py"), ("users", "curl x")]:
        meta = {"tool_result_meta": [{"id": call_id, "permission_decision": decision}]}
        records += [shell_call(call_id, command), tool_result(call_id) | meta]
    records.append(
        {"type": "result", "permission_denials": [{"tool_use_id": "towers"}, {"tool_use_id": "users"}]}
    )

    denied = [event for event in events_of(*records, rules=rules) if isinstance(event, events.Denied)]

    assert denied == [events.Denied("Bash: curl x", "", events.Denier.DENY_RULE)]
