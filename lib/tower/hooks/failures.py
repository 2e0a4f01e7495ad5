"""StopFailure: recording the refusal that ended a turn, for `tower usage` and the loop."""

from __future__ import annotations

from tower.clients.claude import transcript
from tower.hooks.runner import Hook
from tower.store import refusals, sessions


def on_failure(hook: Hook) -> None:
    if hook.terms:  # The loop reads its sessions' refusals from their stream.
        return
    recorded_at = sessions.load(hook.call.session, hook.call.agent).refused_at
    refusal = transcript.wait_for_refusal(hook.call.transcript, hook.call.agent, after=recorded_at)
    with hook.marks() as marks:
        refusals.add_once(hook.client.account(), refusal, marks, hook.now)
