"""Every setting: its default, what it means, and whether a project may set it.

A project's config came with a clone and the agent can edit it, so it never sets a command, and it can only
tighten the loop's limits.
"""

from __future__ import annotations

from tower.core import json_fields
from tower.core.fast_typing import NamedTuple

ANYWHERE, LOWER_ONLY, USER_ONLY = "anywhere", "lower only", "user only"
SWITCH, PERCENT, COUNT, SIZE, TEXT, ARGUMENTS = "switch", "percent", "count", "size", "text", "arguments"

_EXPECTED = {
    SWITCH: "true or false",
    PERCENT: "a number from 1 to 100",
    COUNT: "a whole number from 1",
    SIZE: "a whole number from 4000",
    TEXT: "text",
    ARGUMENTS: 'a list of arguments, such as ["--model", "opus"]',
}


class Setting(NamedTuple):
    kind: str
    default: object
    scope: str
    meaning: str


SETTINGS = {
    "quota.notices": Setting(SWITCH, True, ANYWHERE, "Tell the model of quota use"),
    "quota.inform_at": Setting(PERCENT, 60, ANYWHERE, "From here, give the figures"),
    "quota.caution_at": Setting(PERCENT, 85, ANYWHERE, "From here, advise against new parallel agents"),
    "quota.handoff_at": Setting(PERCENT, 95, ANYWHERE, "From here, ask for a handoff"),
    "quota.forecast": Setting(SWITCH, True, ANYWHERE, "Say when the present pace fills a window"),
    "context.notices": Setting(SWITCH, True, ANYWHERE, "Tell the model that compaction is near"),
    "context.urgent_at": Setting(PERCENT, 70, ANYWHERE, "URGENT from this share of the compaction point"),
    "context.critical_at": Setting(PERCENT, 85, ANYWHERE, "CRITICAL from this share of the compaction point"),
    "rules.enabled": Setting(SWITCH, True, ANYWHERE, "Deliver rules at the start and after a compaction"),
    "rules.project_files": Setting(
        SWITCH, True, ANYWHERE, "Deliver AGENTS.md and its like as well as rules.md"
    ),
    "rules.all_to_subagents": Setting(SWITCH, False, ANYWHERE, "Give subagents those files too"),
    "compaction.quote_user": Setting(SWITCH, True, ANYWHERE, "Quote the user's own words after a compaction"),
    "compaction.guide_summary": Setting(SWITCH, True, ANYWHERE, "Tell the summariser what to keep"),
    "search.offer": Setting(SWITCH, True, ANYWHERE, "Offer the model `tower search`"),
    "eviction.enabled": Setting(SWITCH, True, ANYWHERE, "Save long tool output and show the model a preview"),
    "eviction.bash_over": Setting(SIZE, 16_000, ANYWHERE, "Evict Bash output over this many characters"),
    "eviction.urgent_over": Setting(SIZE, 8_000, ANYWHERE, "At URGENT, evict any result over this many"),
    "circles.notices": Setting(SWITCH, True, ANYWHERE, "Tell the model when it repeats itself"),
    "loop.pause_at": Setting(PERCENT, 95, LOWER_ONLY, "The default of --pause-at"),
    "loop.weekly_pause_at": Setting(PERCENT, 95, LOWER_ONLY, "The default of --weekly-pause-at"),
    "loop.stuck_after": Setting(COUNT, 3, LOWER_ONLY, "Sessions in a row without progress that end the loop"),
    "claude.args": Setting(ARGUMENTS, [], USER_ONLY, "Arguments for Claude Code under the loop"),
    "codex.args": Setting(ARGUMENTS, [], USER_ONLY, "Arguments for Codex under the loop"),
    "claude.plan": Setting(TEXT, "", USER_ONLY, "The plan to show in place of the one looked up"),
    "claude.lookup": Setting(SWITCH, True, USER_ONLY, "Ask Claude Code for its usage"),
    "codex.plan": Setting(TEXT, "", USER_ONLY, "The plan to show in place of the one looked up"),
    "agy.plan": Setting(TEXT, "", USER_ONLY, "The plan to show; agy does not report one"),
    "agy.lookup": Setting(SWITCH, True, USER_ONLY, "Ask agy for its usage"),
}


def problem(key: str, value: object) -> str | None:
    """Why `value` will not do for `key`."""
    if key not in SETTINGS:
        return f"there is no setting {key!r:.80}"
    kind, number = SETTINGS[key].kind, json_fields.number(value) or 0
    fits = {
        SWITCH: isinstance(value, bool),
        PERCENT: 1 <= number <= 100,
        COUNT: number >= 1 and number % 1 == 0,
        SIZE: number >= 4000 and number % 1 == 0,  # A preview takes up to 3,000.
        TEXT: isinstance(value, str),
        ARGUMENTS: isinstance(value, list) and all(isinstance(item, str) for item in value),
    }
    return None if fits[kind] else f"{key} must be {_EXPECTED[kind]}, not {value!r:.80}"
