"""PostToolUse: evict a long result before it enters the history. Only Claude Code lets a hook do that.

This runs after most tool calls, and most results are short. So what only a long result needs is read, and
imported, only for a long result. The preview itself is made in `memory/eviction.py`.
"""

from __future__ import annotations

import os

from tower.clients.claude import home, tool_output
from tower.clients.hook_protocol import HookAnswer
from tower.hooks.invocation import Hook


def read_output(hook: Hook) -> tool_output.ToolOutput | None:
    """Return the text of the tool's result, or None for a kind of result that is never evicted."""
    if not hook.call.tools:
        return None
    return tool_output.extract(hook.call.tools[0])


def should_evict(hook: Hook, output: tool_output.ToolOutput) -> bool:
    has_place_to_save = os.path.isabs(hook.call.transcript)  # Results are saved beside the transcript.
    if not hook.config.eviction_enabled or not has_place_to_save or not _is_too_long(hook, output):
        return False
    from tower.memory import eviction

    return not eviction.asks_to_read(output.command or "")


def _is_too_long(hook: Hook, output: tool_output.ToolOutput) -> bool:
    """Return whether the output is over the shell's limit, or over the lower one for an urgent context."""
    size = os.path.getsize(output.saved_in) if output.saved_in else len(output.text)
    is_from_shell = output.command is not None
    if is_from_shell and size > hook.config.eviction_bash_over:
        return True
    if size <= hook.config.eviction_urgent_over:
        return False
    from tower.hooks import notices

    return notices.is_context_urgent(hook)


def save(hook: Hook, output: tool_output.ToolOutput) -> str:
    """Return the path of a file that holds the whole output. The client may have saved one already."""
    from tower.memory import eviction

    if output.saved_in:
        return output.saved_in
    return eviction.save(output.text, home.tool_results(hook.call.transcript))


def answer_with_preview(output: tool_output.ToolOutput, path: str) -> HookAnswer:
    from tower.memory import eviction

    return HookAnswer(tool_result=output.replaced(eviction.preview(path)))
