"""SessionStart and SubagentStart: the rules, and after a compaction the recap.

The hook is wired several times, and its argument says which output this run gives: a part of the rules, or
the recap. With no argument it gives what fits in one.
"""

from __future__ import annotations

from tower.clients.hook_protocol import COMPACT, OUTPUT_LIMIT, RECAP, WITH_HISTORY
from tower.core import text
from tower.core.notices import PREFIX
from tower.hooks import recap
from tower.hooks.runner import Hook
from tower.memory import rules

AFTER_COMPACTION = f"start:{COMPACT}"


def on_start(hook: Hook) -> None:
    compacted, said = hook.call.source == COMPACT, ""
    if hook.argument in (RECAP, None):
        said = recap.compose(hook)
    if hook.argument != RECAP and hook.call.source not in WITH_HISTORY:
        with hook.boundary.around("rules"):
            said = "\n".join(filter(None, (said, _rules(hook, OUTPUT_LIMIT - text.units(said) - 1))))
    with hook.marks() as marks:
        occasion = f"start:{hook.call.source[:20]}"
        if marks.claim(occasion, "hook", hook.now) and compacted:
            marks.compacted(hook.now)
        if hook.call.source in WITH_HISTORY:  # A new process, which may have other flags.
            marks.seen_point = None
        marks.rules_owed &= hook.call.source in WITH_HISTORY
        in_prompt = hook.terms and hook.client.RULES_IN_PROMPT and not compacted
        if not said or in_prompt or not marks.claim(occasion, text.checksum(said), hook.now):
            return
    hook.answer.to_model.append(said)


def pay_rules(hook: Hook) -> None:
    """For a set-up without SessionStart: what that would have said, within one output."""
    hook.answer.to_model.insert(0, recap.FRESH)
    room = OUTPUT_LIMIT - text.units("\n".join(hook.answer.to_model)) - 1
    if said := rules.in_one(_gather(hook).files, room):
        hook.answer.to_model.append(said)


def _rules(hook: Hook, room: int) -> str:
    files, skipped = _gather(hook)
    if hook.reports and not hook.call.agent:
        alarms = (f"{PREFIX} Skipped {it.name}: {it.why}." for it in skipped if it.alarming)
        hook.answer.to_person += map(text.one_line, alarms)
    if hook.argument is None:
        return rules.in_one(files, room)
    parts = {str(number): part for number, part in enumerate(rules.in_parts(files).parts, 1)}
    return parts.get(hook.argument, "")


def _gather(hook: Hook) -> rules.Rules:
    loaded = [] if hook.call.bare else hook.client.own_rules(hook.project, hook.call.folder)
    return rules.gather(hook.project, loaded, hook.config, subagent=bool(hook.call.agent))
