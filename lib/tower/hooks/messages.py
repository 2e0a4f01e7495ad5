"""UserPromptSubmit and PostToolBatch: the two moments at which the model can be told something."""

from __future__ import annotations

from tower.core import text
from tower.core.session_state import SessionState
from tower.hooks import walls
from tower.hooks.runner import Hook
from tower.memory import repeats


def on_prompt(hook: Hook) -> None:
    seen, call = walls.sight(hook), hook.call
    with hook.marks() as marks:
        marks.claim(f"prompt:{call.turn}:{text.checksum(call.prompt)}", "hook", hook.now)
        marks.repeats = 0
        walls.tell(hook, marks, seen, prompt=True)
        owed, marks.rules_owed = marks.rules_owed, False
    if owed:
        _pay_rules(hook)


def on_tools(hook: Hook) -> None:
    seen = walls.sight(hook)
    with hook.marks() as marks:
        if not hook.locked:  # What cannot be marked as said would be said after every tool.
            return
        marks.stalled_at = seen.stalled_at
        walls.tell(hook, marks, seen, prompt=False)
        with hook.boundary.around("circles"):
            _watch_for_circles(hook, marks)
        owed, marks.rules_owed = marks.rules_owed, False
    if owed:
        _pay_rules(hook)


def _watch_for_circles(hook: Hook, marks: SessionState) -> None:
    tools = hook.call.tools
    first_copy = tools and marks.claim(f"tools:{text.checksum(tools[0].id)}", "hook", hook.now)
    is_ending = (hook.terms or hook.call.agent) and walls.was_asked_to_end(marks)
    if first_copy and hook.config.circles_notices and repeats.count(marks, tools) and not is_ending:
        hook.answer.to_model.append(repeats.NOTICE)


def _pay_rules(hook: Hook) -> None:
    from tower.hooks import session_start

    with hook.boundary.around("rules"):
        session_start.pay_rules(hook)
