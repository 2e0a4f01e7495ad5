"""Telling the model of the two walls: the part that the prompt's hook and the tools' hook share."""

from __future__ import annotations

from tower.clients.hook_call import Sighting
from tower.core import notices
from tower.core.marks import Marks, Usage
from tower.core.notices import Notice, Policy
from tower.hooks.hook import Hook
from tower.store import state


def policy(hook: Hook) -> Policy:
    audience = notices.SUBAGENT if hook.call.agent else notices.LOOP if hook.terms else notices.MAIN
    levels = hook.terms.levels if hook.terms else None
    return hook.config.policy()._replace(audience=audience, loop=levels, to_root=hook.to_root)


def sight(hook: Hook) -> Sighting:
    """This may wait for the transcript, so it comes before the lock."""
    with hook.boundary.around("context"):
        stalled_size = state.load().marks(hook.call.session, hook.call.agent).stalled_size
        return hook.client.sight(hook.call, stalled_size)
    return Sighting()


def usage(seen: Sighting, marks: Marks) -> Usage | None:
    """The transcript's count or the statusline's, whichever is newer. None from before a compaction."""
    filed, shown = seen.usage, marks.usage
    if filed and shown and (shown.at > filed.at or shown.model.partition("[")[0] in filed.model):
        filed = filed._replace(model=shown.model, window=shown.window)  # Only the statusline sees /model.
    if filed and (seen.current or not shown or shown.tokens == filed.tokens or shown.at < filed.at):
        shown = filed
    return shown if shown and shown.at > marks.compacted_at else None


def of_quota(
    hook: Hook, current: state.State, marks: Marks, seen: Sighting, *, prompt: bool
) -> Notice | None:
    with hook.boundary.around("quota notices"):
        account = hook.client.account()
        if seen.figures and seen.usage:
            stored, at = current.readings(account), seen.usage.at
            newer = {
                name: it
                for name, it in seen.figures.items()
                if name not in stored or stored[name].seen_at <= at
            }
            current.believe(account, newer, at)
        rules = policy(hook)
        readings = current.readings(account)
        notice, marks.told = notices.of_quota(
            hook.client.TITLE, readings, marks.told, rules, hook.now, prompt=prompt
        )
        return _unless_off(hook, "quota.notices", notice)
    return None


def of_context(hook: Hook, marks: Marks, seen: Sighting) -> Notice | None:
    with hook.boundary.around("context notices"):
        if counted := usage(seen, marks):
            point = hook.client.compaction_point(counted, hook.call.folder)
            notice, marks.context_level = notices.of_context(
                counted.tokens, point, marks.context_level, policy(hook)
            )
            return _unless_off(hook, "context.notices", notice)
    return None


def _unless_off(hook: Hook, switch: str, notice: Notice | None) -> Notice | None:
    """No switch silences the loop's request to end, since the loop will act on it."""
    return notice if notice and (hook.config[switch] or (hook.terms and notice.asks_to_write)) else None


def say(hook: Hook, notice: Notice | None) -> None:
    if notice is None:
        return
    hook.answer.to_model.append(notice.line)
    if hook.call.agent:
        return
    if notice.news:
        hook.answer.to_person.append(notice.line)
    if notice.asks_to_write:
        from tower.project import folder

        with hook.boundary.around("notes"):
            folder.prepare(hook.project)
