"""Who denied one of Claude's calls, going by the client's stream.

No one record tells it all:

    assistant                  has the call's input
    system/permission_denied   the notice, which says why. A hook's denial and a denied file have none
    user                       has the tool's result, and beside it the source of the decision
    result                     lists every denial of the turn again, with its input and no cause

So a denial is reported with its tool's result, and the list at the end only adds any that were missed.
Tower's own denials are left out: those of its route, and those of the deny rules that it adds to a session.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from tower.clients.claude import advice
from tower.clients.claude.permissions import RulesInForce
from tower.core import text
from tower.core.events import Denied, Denier
from tower.core.json_fields import Json, get_object, get_objects, get_str

# The first of these that a tool's input has is shown beside the tool's name.
_DETAIL_FIELDS = ("command", "file_path", "notebook_path", "pattern", "url", "skill", "description", "query")
_FIELDS_KEPT = (*_DETAIL_FIELDS, "path")
_LONGEST_DETAIL = 120
_LONGEST_REASON = 200
_MOST_CALLS_REMEMBERED = 256

_HOOKS_PREAMBLE = re.compile(r"^PreToolUse:\S+ hook error: (?:\[.*\]: )?", re.DOTALL)
_PLAIN_LACK_OF_A_RULE = ("This command requires approval", "sed command requires approval")
_MODE_THAT_HEEDS_RULES = "don't ask mode"
_ABOUT_A_PATH = re.compile(r"sensitive file|requested permissions to (?:edit|write)")
_DENIERS_WITH_A_REASON = (Denier.HOOK, Denier.SAFETY_CHECK, Denier.MODE)


@dataclass
class _Call:
    tool: str
    input: Json
    notice: Json = field(default_factory=dict)
    decision: Json = field(default_factory=dict)
    result_text: str = ""

    @property
    def message(self) -> str:
        return get_str(self.notice, "message") or self.result_text


class DenialReader:
    """Follows one session's calls. `refused_by_route` holds the ids of those that Tower's route denies."""

    def __init__(self, rules: RulesInForce, refused_by_route: Container[str]) -> None:
        self._rules = rules
        self._refused_by_route = refused_by_route
        self._calls: dict[str, _Call] = {}  # By id: those that have not returned.
        self._reported: set[str] = set()

    def see_mode(self, permission_mode: str) -> None:
        self._rules = self._rules._replace(accepts_edits=permission_mode in ("acceptEdits", ""))

    def see_call(self, call_id: str, tool: str, tool_input: Json) -> None:
        self._calls[call_id] = _Call(tool, {name: tool_input.get(name) for name in _FIELDS_KEPT})
        if len(self._calls) > _MOST_CALLS_REMEMBERED:
            del self._calls[next(iter(self._calls))]

    def see_notice(self, record: Json) -> None:
        if call := self._calls.get(get_str(record, "tool_use_id")):
            call.notice = record

    def in_tool_results(self, record: Json) -> Iterator[Denied]:
        decisions = {
            get_str(entry, "id"): get_object(entry, "permission_decision")
            for entry in get_objects(record, "tool_result_meta")
        }
        for block in get_objects(record, "message", "content"):
            call_id = get_str(block, "tool_use_id")
            call = self._calls.pop(call_id, None)
            if call is None:
                continue
            call.decision = decisions.get(call_id, {})
            call.result_text = get_str(block, "content")
            if call.notice or (call.decision.get("decision") == "reject" and "reason_type" in call.decision):
                yield from self._report(call_id, call)

    def in_result(self, record: Json) -> Iterator[Denied]:
        for entry in get_objects(record, "permission_denials"):
            call_id = get_str(entry, "tool_use_id")
            listed = _Call(get_str(entry, "tool_name"), get_object(entry, "tool_input"))
            if call_id not in self._reported:
                yield from self._report(call_id, self._calls.get(call_id, listed))

    def _report(self, call_id: str, call: _Call) -> Iterator[Denied]:
        if call_id:
            self._reported.add(call_id)
        by = _denier_of(call)
        is_towers_rule = by is Denier.DENY_RULE and advice.is_denied_by_tower(
            call.tool, call.input, self._rules
        )
        if not is_towers_rule and call_id not in self._refused_by_route:
            yield self._denial(call, by)

    def _denial(self, call: _Call, by: Denier | None) -> Denied:
        if by is Denier.NO_RULE:
            by = advice.next_obstacle(get_str(call.input, "command"), self._rules.project) or by
        rules: list[str] = []
        if by is Denier.SAFETY_CHECK:
            rules = advice.for_unchecked_command(get_str(call.input, "command"), call.message)
        elif by in (Denier.NO_RULE, None):
            rules = advice.for_call(call.tool, call.input, call.message, self._rules)
        rules = [rule for rule in rules if rule not in self._rules.allow]
        if by is Denier.SAFETY_CHECK and rules:
            by = Denier.NO_RULE
        elif by is Denier.NO_RULE and advice.leaves_the_project(call.tool, call.input, self._rules.project):
            by = Denier.OUTSIDE_PROJECT

        detail = detail_of(call.input)
        reason = ""
        if by in _DENIERS_WITH_A_REASON and by is _denier_of(call):
            reason = _HOOKS_PREAMBLE.sub("", call.message)
        return Denied(
            what=f"{call.tool}: {detail}" if detail else call.tool,
            remedy=shlex.join(["--allowedTools", *rules]) if rules else "",
            by=by,
            reason=text.one_line(reason, _LONGEST_REASON),
        )


def detail_of(tool_input: Json) -> str:
    """Return the part of a tool's input that best says what the call does."""
    for name in _DETAIL_FIELDS:
        if detail := get_str(tool_input, name):
            return text.one_line(detail, _LONGEST_DETAIL)
    return ""


def _denier_of(call: _Call) -> Denier | None:
    """Return who denied a call, or None if the client did not say.

    The decision has a `reason_type` only if the call was denied outright. Without one, the client would have
    asked the user.
    """
    outright_cause = get_str(call.decision, "reason_type")
    cause = get_str(call.notice, "decision_reason_type") or outright_cause
    if cause == "hook":
        return Denier.HOOK
    if cause == "mode" and _MODE_THAT_HEEDS_RULES in call.message:
        return Denier.NO_RULE
    if cause in ("mode", "classifier"):
        return Denier.MODE
    if outright_cause in ("rule", "subcommandResults"):
        return Denier.DENY_RULE
    if cause == "rule":
        return Denier.ASK_RULE
    if cause == "safetyCheck" and _ABOUT_A_PATH.search(call.message):
        return Denier.PROTECTED_PATH
    if cause in ("", "workingDir", "subcommandResults") or call.message.startswith(_PLAIN_LACK_OF_A_RULE):
        return Denier.NO_RULE if call.notice else None
    return Denier.SAFETY_CHECK
