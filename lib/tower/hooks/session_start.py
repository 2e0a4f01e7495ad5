"""SessionStart and SubagentStart: the rules, and after a compaction the recap.

The hook is wired several times, and its argument says which output this run gives: a part of the rules, or
the recap. With no argument it gives what fits in one.
"""

from __future__ import annotations

import os

from tower.clients.hook_protocol import COMPACT, OUTPUT_LIMIT, RECAP, WITH_HISTORY
from tower.core import loop_terms, text
from tower.core.notices import PREFIX
from tower.hooks.runner import Hook
from tower.memory import rules, user_quotes
from tower.project import folder

FRESH = f"{PREFIX} The conversation was just compacted, so any earlier context warning no longer applies."
_SEARCH = "Everything that the summary dropped can be found again: run `tower search WORDS` in the shell."
_MOST_NOTES = 10


def compose(hook: Hook) -> str:
    """Empty at any other start, which is still the moment to make search reachable."""
    searchable = False
    with hook.boundary.around("search"):
        wanted = hook.config.search_offer
        searchable = wanted and hook.client.offer_search(hook.call.folder, hook.terms is not None)
    if hook.call.source != COMPACT:
        return ""
    said = [FRESH, _SEARCH if searchable else ""]
    if not hook.call.agent:
        with hook.boundary.around("the user's words"):
            said += _from_the_past(hook)
    return "\n".join(filter(None, said))


def _from_the_past(hook: Hook) -> list[str]:
    record, unclaimed, saved = user_quotes.Record(), _notes(hook.project), []
    for past in hook.client.past(hook.call, folder.NOTES):
        if past.typed:
            first, *notes = loop_terms.users_words(past.text) or [""]
            record.add(first, past.place, past.rewinds)
            for note in notes:
                record.add(note)
        else:
            saved += [name for name in unclaimed if f"/{name}" in past.text or f" {name}" in past.text]
            unclaimed -= set(saved)
    names = ", ".join(
        f"{hook.to_root}{folder.NOTES}/{text.one_line(name, 80)}" for name in saved[-_MOST_NOTES:]
    )
    return [
        f"Notes that you saved in this session: {names}" if saved else "",
        record.quote() if hook.config.compaction_quote_user else "",
    ]


def _notes(project: str) -> set[str]:
    top = os.path.join(project, folder.NOTES)
    walk = () if os.path.islink(top) else os.walk(top)
    return {os.path.relpath(os.path.join(inner, name), top) for inner, _, names in walk for name in names}


AFTER_COMPACTION = f"start:{COMPACT}"


def on_start(hook: Hook) -> None:
    compacted, said = hook.call.source == COMPACT, ""
    if hook.argument in (RECAP, None):
        said = compose(hook)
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
    hook.answer.to_model.insert(0, FRESH)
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
