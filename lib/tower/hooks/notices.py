"""Telling the model of the two walls: the part that the prompt's hook and the tools' hook share."""

from __future__ import annotations

from tower.clients.hook_protocol import TranscriptTail
from tower.core import merge, notices, quota, text
from tower.core.notices import Notice, Policy
from tower.core.quota import Reading
from tower.core.session_state import ContextUsage, SessionState
from tower.hooks.runner import Hook
from tower.memory import repeats
from tower.store import sessions, state


def on_prompt(hook: Hook) -> None:
    seen, call = sight(hook), hook.call
    with hook.marks() as marks:
        marks.claim(f"prompt:{call.turn}:{text.checksum(call.prompt)}", "hook", hook.now)
        marks.repeats = 0
        tell(hook, marks, seen, prompt=True)
        owed, marks.rules_owed = marks.rules_owed, False
    if owed:
        _pay_rules(hook)


def on_tools(hook: Hook) -> None:
    seen = sight(hook)
    with hook.marks() as marks:
        if not hook.locked:  # What cannot be marked as said would be said after every tool.
            return
        marks.stalled_at = seen.stalled_at
        tell(hook, marks, seen, prompt=False)
        with hook.boundary.around("circles"):
            _watch_for_circles(hook, marks)
        owed, marks.rules_owed = marks.rules_owed, False
    if owed:
        _pay_rules(hook)


def _watch_for_circles(hook: Hook, marks: SessionState) -> None:
    tools = hook.call.tools
    first_copy = tools and marks.claim(f"tools:{text.checksum(tools[0].id)}", "hook", hook.now)
    is_ending = (hook.terms or hook.call.agent) and was_asked_to_end(marks)
    if first_copy and hook.config.circles_notices and repeats.count(marks, tools) and not is_ending:
        hook.answer.to_model.append(repeats.NOTICE)


def _pay_rules(hook: Hook) -> None:
    from tower.hooks import session_start

    with hook.boundary.around("rules"):
        session_start.pay_rules(hook)


def policy(hook: Hook) -> Policy:
    audience = notices.SUBAGENT if hook.call.agent else notices.LOOP if hook.terms else notices.MAIN
    levels = hook.terms.levels if hook.terms else None
    return hook.config.policy()._replace(audience=audience, loop=levels, to_root=hook.to_root)


def sight(hook: Hook) -> TranscriptTail:
    """This may wait for the transcript, so it comes before the lock."""
    with hook.boundary.around("context"):
        marks = sessions.load(hook.call.session, hook.call.agent)

        def is_news(size: ContextUsage) -> bool:
            point = hook.client.compaction_point(hook.call, size, marks)
            return policy(hook).context_level(size.tokens, point) > marks.context_level

        return hook.client.sight(hook.call, marks.stalled_at, is_news)
    return TranscriptTail()


def usage(hook: Hook, seen: TranscriptTail, marks: SessionState) -> ContextUsage | None:
    """The transcript's count or the statusline's, whichever is newer. None from before a compaction."""
    filed, shown = seen.usage, marks.usage
    if filed and shown and (shown.at > filed.at or shown.model.partition("[")[0] in filed.model):
        filed = filed._replace(model=shown.model, window=shown.window)  # Only the statusline sees /model.
    if filed and (seen.current or not shown or shown.tokens == filed.tokens or shown.at < filed.at):
        shown = filed
    if not shown or shown.at <= marks.compacted_at:
        return None
    return shown._replace(model=hook.call.model or shown.model, window=hook.call.model_window or shown.window)


def tell(hook: Hook, marks: SessionState, seen: TranscriptTail, *, prompt: bool) -> None:
    """Give the model the notices that are due. A request to end is the last word."""
    context_asked = marks.context_level == notices.CRITICAL
    quota_asked = _quota_asked_to_end(marks)
    due = [
        _of_quota(hook, marks, seen, prompt=prompt, asked_to_end=context_asked),
        _of_context(hook, marks, seen, asked_to_end=quota_asked),
    ]
    for notice in sorted(filter(None, due), key=lambda notice: notice.asks_to_write):
        _say(hook, notice)


def was_asked_to_end(marks: SessionState) -> bool:
    return marks.context_level == notices.CRITICAL or _quota_asked_to_end(marks)


def _quota_asked_to_end(marks: SessionState) -> bool:
    return any(told.level == notices.HANDOFF for told in marks.told.values())


def _of_quota(
    hook: Hook, marks: SessionState, seen: TranscriptTail, *, prompt: bool, asked_to_end: bool
) -> Notice | None:
    with hook.boundary.around("quota notices"):
        readings = quota.for_model(_readings(hook, seen), _model(hook, marks, seen))
        rules = policy(hook)._replace(asked_to_end=asked_to_end)
        notice, marks.told = notices.of_quota(
            hook.client.TITLE, readings, marks.told, rules, hook.now, prompt=prompt
        )
        if notice and prompt and not _is_first_copy(hook, marks, readings):
            return None
        return _unless_off(hook, hook.config.quota_notices, notice)
    return None


def _is_first_copy(hook: Hook, marks: SessionState, readings: dict[str, Reading]) -> bool:
    """A notice is repeated with each prompt, so a hook that is wired twice has to recognise its twin."""
    figures = str([reading.percent for reading in readings.values()])
    return marks.claim(marks.event_key, text.checksum(figures), hook.now) or not hook.call.turn


def _readings(hook: Hook, seen: TranscriptTail) -> dict[str, Reading]:
    """Return the account's readings, having stored what the session's own record adds to them."""
    account = hook.client.account()
    if not (seen.figures and seen.usage):
        return state.load().readings(account)
    with hook.boundary.around("state"), state.editing(hook.now) as current:
        current.accept(account, seen.figures, seen.usage.at)
    return merge.accept(state.load().readings(account), seen.figures, seen.usage.at)


def _model(hook: Hook, marks: SessionState, seen: TranscriptTail) -> str:
    """Return the session's model. Between turns the transcript may be behind a change of model."""
    replied_with = seen.usage.model if seen.usage else ""
    if hook.call.model or not hook.call.tools:
        return marks.model or replied_with
    return replied_with or marks.model


def _of_context(
    hook: Hook, marks: SessionState, seen: TranscriptTail, *, asked_to_end: bool
) -> Notice | None:
    with hook.boundary.around("context notices"):
        if counted := usage(hook, seen, marks):
            point = hook.client.compaction_point(hook.call, counted, marks)
            rules = policy(hook)._replace(asked_to_end=asked_to_end)
            notice, marks.context_level = notices.of_context(
                counted.tokens, point, marks.context_level, rules
            )
            return _unless_off(hook, hook.config.context_notices, notice)
    return None


def _unless_off(hook: Hook, enabled: bool, notice: Notice | None) -> Notice | None:
    """No switch silences the loop's request to end, since the loop will act on it."""
    return notice if notice and (enabled or (hook.terms and notice.asks_to_write)) else None


def _say(hook: Hook, notice: Notice) -> None:
    hook.answer.to_model.append(notice.line)
    if hook.call.agent:
        return
    if notice.news:
        hook.answer.to_person.append(f"{notice.line} {notice.counts}".rstrip())
    if notice.asks_to_write:
        from tower.project import folder

        with hook.boundary.around("notes"):
            folder.prepare(hook.project)
