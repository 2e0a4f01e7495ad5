"""PreCompact and PostCompact: the hooks on either side of a compaction.

Neither can speak to the model. Only the SessionStart hook, which runs between them, can.
"""

from __future__ import annotations

from tower.clients.hook_protocol import HookAnswer
from tower.core.session_state import SessionState
from tower.hooks.invocation import Hook, HookDecision
from tower.hooks.session_start import AFTER_COMPACTION

_SUMMARY_GUIDANCE = (
    "Keep in the summary: every constraint that the user set, in their words; the decisions made, with their "
    "reasons; the approaches that were tried and rejected, and why; and the next step."
)


def decide_before(hook: Hook, stored: SessionState) -> HookDecision:
    """Tell the summariser what to keep."""
    state = stored.copy()
    is_first_copy = state.claim("compaction:begin", hook.now)
    if is_first_copy and hook.config.compaction_guide_summary:
        return HookDecision(HookAnswer(to_summariser=_SUMMARY_GUIDANCE), state)
    return HookDecision(HookAnswer(), state)


def decide_after(hook: Hook, stored: SessionState) -> HookDecision:
    """If no SessionStart hook ran, record the compaction, and leave the rules to the next prompt or tool."""
    session_start_ran = stored.event_key == AFTER_COMPACTION
    state = stored.copy()
    is_first_copy = state.claim("compaction:end", hook.now)
    if is_first_copy and not session_start_ran:
        state.record_compaction(hook.now)
        state.rules_owed = True
    return HookDecision(HookAnswer(), state)
