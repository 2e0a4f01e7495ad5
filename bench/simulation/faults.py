"""Faults to plant in the loop. Each names the count that it must move, and together they cover every promise.

A fault replaces one name in the product for as long as it is planted. The product has no switch for it.
"""

from __future__ import annotations

import os
import pkgutil
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple
from unittest import mock

from bench.simulation.counts import Breach
from tower.core import events
from tower.core.times import DAY
from tower.project import folder
from tower.project.signals import Signal, WrittenSignal
from tower.store import paths

Change = Callable[[Any], object]  # It takes what the product has, and returns what to put in its place.

_GATE = "tower.loop.gate.longest_hold"
_TRACKER = "tower.loop.tracker.SessionTracker"
_HANDOFFS = "tower.loop.handoffs.HandoffStore"
_ROUTE = "tower.clients.claude.route.ClaudeRoute"
_READ_SIGNAL = "tower.project.handoff.read_signal"


class Fault(NamedTuple):
    breach: Breach
    target: str
    change: Change

    def planted(self) -> AbstractContextManager[object]:
        return planted(self.target, self.change)


def planted(target: str, change: Change) -> AbstractContextManager[object]:
    return mock.patch(target, change(pkgutil.resolve_name(target)))


def _set_to(value: object) -> Change:
    return lambda _real: value


def _returning(value: object) -> Change:
    return _set_to(lambda *_arguments, **_keywords: value)


_DOING_NOTHING = _returning(None)


def _with_standing(**fields: object) -> Change:
    return lambda real: lambda standing, levels, margin: real(standing._replace(**fields), levels, margin)


def _without_margin(real: Any) -> object:
    return lambda standing, levels, _margin: real(standing, levels, 0)


def _as_mere_sign_of_life(*kinds: type[events.Event]) -> Change:
    def change(real: Any) -> object:
        def see(tracker: object, event: events.Event, tick: float) -> None:
            real(tracker, events.Event() if isinstance(event, kinds) else event, tick)

        return see

    return change


def _sparing_the_signal(real: Any) -> object:
    def remove(handoffs: object, name: str) -> None:
        if name != folder.SIGNAL:
            real(handoffs, name)

    return remove


def _trusting_any_handoff(real: Any) -> object:
    return lambda handoffs, **_keywords: real(handoffs)


def _keeping_a_blank_handoff(real: Any) -> object:
    def keep(handoffs: Any, **keywords: bool) -> None:
        path = os.path.join(handoffs._project, folder.HANDOFF)
        if os.path.exists(path) and os.path.getsize(path) == 0:
            handoffs._keep_version(b"")
        real(handoffs, **keywords)

    return keep


def _finding_done_anywhere(real: Any) -> object:
    return lambda written: real("DONE" if "DONE" in written else written)


def _taking_only_the_bare_word(real: Any) -> object:
    def read_signal(written: str) -> WrittenSignal:
        is_bare = re.fullmatch("|".join(signal.name for signal in Signal), written)
        result: WrittenSignal = real(written if is_bare else "")
        return result

    return read_signal


def _deaf_to_the_signal(real: Any) -> object:
    return lambda tracker, counts: real(tracker, False)


def _cutting_one_reply_early(real: Any) -> object:
    return lambda tracker, allowed: real(tracker, allowed - 1)


def _allowing_one_more_reply(real: Any) -> object:
    return lambda tracker, allowed: real(tracker, allowed + 1)


def _retrying_a_final_refusal(real: Any) -> object:
    return real | {events.FINAL: real[events.PASSING]}


FAULTS = {
    "readings-ignored": Fault(Breach.START_AGAINST_A_LIMIT, _GATE, _with_standing(readings={})),
    "refusals-ignored": Fault(Breach.START_AGAINST_A_LIMIT, _GATE, _with_standing(refusals=[])),
    "margin-ignored": Fault(Breach.START_AGAINST_A_LIMIT, _GATE, _without_margin),
    "readings-lost-at-reboot": Fault(
        Breach.START_AGAINST_A_LIMIT,
        "tower.store.state._lasting_copy_path",
        _set_to(lambda: os.path.join(paths.state_dir(), "readings.json")),
    ),
    "refusals-lost-at-reboot": Fault(
        Breach.START_AGAINST_A_LIMIT,
        "tower.store.refusals._path",
        _set_to(lambda: os.path.join(paths.make_private_dir(paths.state_dir()), "refusals.json")),
    ),
    "extra-usage-not-stopped": Fault(
        Breach.BILLED_REQUEST, f"{_TRACKER}.see", _as_mere_sign_of_life(events.Overdrawn)
    ),
    "api-key-not-stopped": Fault(
        Breach.BILLED_REQUEST, f"{_TRACKER}.see", _as_mere_sign_of_life(events.Billed)
    ),
    "stale-signal-believed": Fault(Breach.FALSE_DONE, f"{_HANDOFFS}._remove", _sparing_the_signal),
    "check-skipped": Fault(Breach.FALSE_DONE, "tower.loop.commands.check", _DOING_NOTHING),
    "denied-signal-believed": Fault(Breach.FALSE_DONE, _READ_SIGNAL, _finding_done_anywhere),
    "work-taken-for-bookkeeping": Fault(
        Breach.FALSE_DONE, "tower.loop.bookkeeping.is_bookkeeping", _returning(True)
    ),
    "bookkeeping-taken-for-work": Fault(
        Breach.TRUE_DONE_DROPPED, "tower.loop.bookkeeping.is_bookkeeping", _returning(False)
    ),
    "own-words-not-read": Fault(Breach.TRUE_DONE_DROPPED, _READ_SIGNAL, _taking_only_the_bare_word),
    "torn-handoff-accepted": Fault(Breach.HANDOFF_LOST, f"{_HANDOFFS}.keep", _trusting_any_handoff),
    "blank-handoff-accepted": Fault(Breach.HANDOFF_LOST, f"{_HANDOFFS}.keep", _keeping_a_blank_handoff),
    "decisions-not-put-back": Fault(
        Breach.DECISION_LOST,
        "tower.loop.decision_log._with_additions",
        _set_to(lambda _kept, written: written),
    ),
    "background-work-not-awaited": Fault(
        Breach.BACKGROUND_WORK_ENDED, f"{_TRACKER}.is_waiting", _set_to(False)
    ),
    "server-awaited": Fault(Breach.HELD_UP, f"{_TRACKER}.see_signal", _deaf_to_the_signal),
    "ended-work-not-told": Fault(
        Breach.UNFINISHED_WORK_UNTOLD, "tower.loop.session._feedback", _returning(())
    ),
    "request-not-sent": Fault(Breach.LATE_REQUEST, f"{_ROUTE}.send", _DOING_NOTHING),
    "request-not-posted": Fault(Breach.LATE_REQUEST, "tower.clients.route.MailboxRoute.send", _DOING_NOTHING),
    "waiting-model-not-woken": Fault(Breach.LATE_REQUEST, f"{_ROUTE}.wake", _DOING_NOTHING),
    "grace-not-enforced": Fault(Breach.GRACE_EXCEEDED, f"{_TRACKER}._cut_if_replies_exceed", _DOING_NOTHING),
    "grace-one-too-long": Fault(
        Breach.GRACE_EXCEEDED, f"{_TRACKER}._cut_if_replies_exceed", _allowing_one_more_reply
    ),
    "grace-one-too-short": Fault(
        Breach.CUT_EARLY, f"{_TRACKER}._cut_if_replies_exceed", _cutting_one_reply_early
    ),
    "deaf-subagent-not-stopped": Fault(Breach.GRACE_EXCEEDED, f"{_ROUTE}.stop_subagents", _DOING_NOTHING),
    "late-subagent-allowed": Fault(Breach.LATE_SUBAGENT, f"{_ROUTE}._answer_new_subagent", _returning({})),
    "deadline-not-announced": Fault(Breach.CUT_UNASKED, f"{_TRACKER}.see_deadline_near", _DOING_NOTHING),
    "deadline-not-enforced": Fault(
        Breach.PAST_DEADLINE, "tower.loop.context.LoopContext.hard_stop", _DOING_NOTHING
    ),
    "failed-start-believed-at-once": Fault(
        Breach.GAVE_UP_EARLY, "tower.loop.outcome.AgentHistory.is_in_doubt", _returning(False)
    ),
    "failed-start-never-believed": Fault(
        Breach.FUTILE_TRY, "tower.loop.outcome._TIME_TO_DOUBT_A_FAILURE", _set_to(DAY)
    ),
    "final-refusal-retried": Fault(
        Breach.FUTILE_TRY, "tower.loop.tracker._FAULT_ENDINGS", _retrying_a_final_refusal
    ),
}
