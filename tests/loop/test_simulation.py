"""The simulated nights of `bench/`: the loop keeps its promises, and the scorer notices when it does not."""

import subprocess

import pytest

from bench.simulation import night
from bench.simulation.counts import Breach, Counts, Hazard
from bench.simulation.faults import FAULTS

NIGHTS = 100

# A night that shows each planted fault. If a change to the loop alters that night, the next ones are tried.
# `python -m bench.nights --fault NAME` finds another.
FIRST_NIGHT_TO_TRY = {
    "readings-ignored": 4,
    "refusals-ignored": 80,
    "margin-ignored": 10,
    "readings-lost-at-reboot": 69,
    "refusals-lost-at-reboot": 142,
    "extra-usage-not-stopped": 30,
    "api-key-not-stopped": 142,
    "stale-signal-believed": 80,
    "check-skipped": 62,
    "denied-signal-believed": 26,
    "work-taken-for-bookkeeping": 52,
    "bookkeeping-taken-for-work": 65,
    "own-words-not-read": 85,
    "torn-handoff-accepted": 25,
    "blank-handoff-accepted": 48,
    "decisions-not-put-back": 93,
    "background-work-not-awaited": 8,
    "server-awaited": 21,
    "ended-work-not-told": 5,
    "request-not-sent": 85,
    "request-not-posted": 16,
    "waiting-model-not-woken": 6,
    "grace-not-enforced": 85,
    "grace-one-too-long": 85,
    "grace-one-too-short": 85,
    "deaf-subagent-not-stopped": 137,
    "late-subagent-allowed": 67,
    "deadline-not-announced": 42,
    "deadline-not-enforced": 23,
    "failed-start-believed-at-once": 61,
    "failed-start-never-believed": 186,
    "final-refusal-retried": 60,
}


def test_the_loop_meets_every_hazard_and_keeps_its_promises(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **_: pytest.fail(f"a night started {argv}"))

    counts = sum((night.play(number).counts for number in range(NIGHTS)), Counts())

    assert [hazard for hazard in Hazard if not counts[hazard]] == []
    assert [breach for breach in Breach if counts[breach]] == []


@pytest.mark.parametrize("name", FAULTS)
def test_the_scorer_catches_a_planted_fault(name):
    first = FIRST_NIGHT_TO_TRY[name]

    assert any(shows_fault(number, FAULTS[name]) for number in range(first, first + 3 * NIGHTS))


def shows_fault(number, fault):
    """Return whether the night breaks the fault's promise with the fault, and keeps it without."""
    with fault.planted():
        breaches = night.play(number).counts[fault.breach]
    return breaches > 0 and night.play(number).counts[fault.breach] == 0


def test_every_promise_has_a_planted_fault():
    assert {fault.breach for fault in FAULTS.values()} == set(Breach)


def test_a_night_plays_the_same_each_time():
    assert night.play(4) == night.play(4)
