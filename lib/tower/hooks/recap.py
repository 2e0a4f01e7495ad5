"""What follows a compaction besides the rules: the user's own words, saved notes, and search."""

from __future__ import annotations

import os

from tower.clients.hook_protocol import COMPACT
from tower.core import loop_terms, text
from tower.core.notices import PREFIX
from tower.hooks.runner import Hook
from tower.memory import user_quotes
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
