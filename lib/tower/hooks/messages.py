"""UserPromptSubmit and PostToolBatch: the two moments at which the model can be told something."""

from __future__ import annotations

from tower.core import text
from tower.core.marks import Marks
from tower.hooks import walls
from tower.hooks.hook import Hook
from tower.memory import circles


def on_prompt(hook: Hook) -> None:
    seen, call = walls.sight(hook), hook.call
    with hook.marks() as (current, marks):
        occasion = f"prompt:{call.turn}:{text.checksum(call.prompt)}"
        marks.claim(occasion, "hook", hook.now)
        marks.repeats = 0
        notice = walls.of_quota(hook, current, marks, seen, prompt=True)
        figures = str([reading.percent for reading in current.readings(hook.client.account()).values()])
        if notice and (marks.claim(occasion, text.checksum(figures), hook.now) or not call.turn):
            walls.say(hook, notice)
        walls.say(hook, walls.of_context(hook, marks, seen))
        owed, marks.rules_owed = marks.rules_owed, False
    if owed:
        _pay_rules(hook)


def on_tools(hook: Hook) -> None:
    seen = walls.sight(hook)
    with hook.marks() as (current, marks):
        if not hook.locked:  # What cannot be marked as said would be said after every tool.
            return
        marks.stalled_size = 0 if seen.current else seen.size
        walls.say(hook, walls.of_quota(hook, current, marks, seen, prompt=False))
        walls.say(hook, walls.of_context(hook, marks, seen))
        with hook.boundary.around("circles"):
            _watch_for_circles(hook, marks)
        owed, marks.rules_owed = marks.rules_owed, False
    if owed:
        _pay_rules(hook)


def _watch_for_circles(hook: Hook, marks: Marks) -> None:
    tools = hook.call.tools
    first_copy = tools and marks.claim(f"tools:{text.checksum(tools[0].id)}", "hook", hook.now)
    if first_copy and hook.config["circles.notices"] and circles.count(marks, tools):
        hook.answer.to_model.append(circles.NOTICE)


def _pay_rules(hook: Hook) -> None:
    from tower.hooks import starts

    with hook.boundary.around("rules"):
        starts.pay_rules(hook)
