"""PostToolUse: evicting a long result before it enters the history."""

from __future__ import annotations

import os

from tower.clients.claude import home, tool_output
from tower.hooks.runner import Hook


def on_result(hook: Hook) -> None:
    output = next(map(tool_output.of, hook.call.tools), None)
    if output is None or not hook.config.eviction_enabled or not os.path.isabs(hook.call.transcript):
        return
    size = os.path.getsize(output.saved_in) if output.saved_in else len(output.text)
    too_long = output.command is not None and size > hook.config.eviction_bash_over
    if too_long or (size > hook.config.eviction_urgent_over and _is_urgent(hook)):
        from tower.memory import eviction

        if not eviction.asks_to_read(output.command or ""):
            path = output.saved_in or eviction.save(output.text, home.tool_results(hook.call.transcript))
            hook.answer.result = output.replaced(eviction.preview(path))


def _is_urgent(hook: Hook) -> bool:
    from tower.hooks import notices
    from tower.store import sessions

    marks = sessions.load(hook.call.session, hook.call.agent)
    if marks.context_level:
        return True
    usage = notices.usage(hook, notices.sight(hook), marks)
    if usage is None:
        return False
    point = hook.client.compaction_point(hook.call, usage, marks)
    return notices.policy(hook).context_level(usage.tokens, point) > 0
