"""PreCompact and PostCompact. Neither can speak to the model: only the SessionStart between them can."""

from __future__ import annotations

from tower.hooks.runner import Hook
from tower.hooks.session_start import AFTER_COMPACTION

_GUIDANCE = (
    "Keep in the summary: every constraint that the user set, in their words; the decisions made, with their "
    "reasons; the approaches that were tried and rejected, and why; and the next step."
)
_ENDED = "compaction:end"


def before(hook: Hook) -> None:
    with hook.marks() as marks:
        if marks.claim("compaction:begin", "hook", hook.now) and hook.config.compaction_guide_summary:
            hook.answer.to_summariser = _GUIDANCE


def after(hook: Hook) -> None:
    with hook.marks() as marks:
        delivered = marks.event_key == AFTER_COMPACTION
        if marks.claim(_ENDED, "hook", hook.now) and not delivered:
            marks.compacted(hook.now)
            marks.rules_owed = True
