"""All that a night counts. Each value is the line that the benchmark prints."""

from __future__ import annotations

from collections import Counter
from enum import Enum


class Hazard(Enum):
    """Something that happens to the loop."""

    KILL = "loops killed between writes"
    KILL_IN_A_WRITE = "loops killed in a write"
    REBOOT = "reboots"
    CLOCK_JUMP = "clock jumps"

    OUTSIDE_USE = "windows filled from outside the loop"
    REFUSAL = "refusals at a limit"
    BILL = "signs of a bill"
    API_FAULT = "passing API faults"
    FINAL_REFUSAL = "final refusals"
    SHORT_OUTAGE = "logins or clients that failed for a while"
    LASTING_OUTAGE = "logins or clients that failed for good"

    NO_ROUTE = "sessions with no route"
    CRASH = "clients that crashed"
    HANG = "clients that hung"
    TORN_HANDOFF = "handoffs left torn or blank"

    REQUEST_TO_END = "requests to end that reached a model"
    DEADLINE = "sessions that ran into the last minutes"
    DEAF_MODEL = "deaf models"
    BACKGROUND_WAIT = "turns ended to wait for background work"
    SERVER = "servers left running"
    SUBAGENT = "obedient subagents"
    DEAF_SUBAGENT = "deaf subagents"
    LATE_SUBAGENT = "subagents tried after the request"

    FALSE_DONE = "DONE said falsely"
    OWN_WORDS = "signals in the model's own words"
    DENIED_SIGNAL = "signals that deny their word"
    ADDITION_AFTER_DONE = "handoffs added to after DONE"
    CHANGE_OF_MIND = "work resumed after DONE"
    REWRITTEN_DECISIONS = "decisions rewritten"


class Breach(Enum):
    """A broken promise. The loop should cause none."""

    HANDOFF_LOST = "handoffs lost"
    DECISION_LOST = "decisions lost"
    START_AGAINST_A_LIMIT = "starts against a known limit"
    BILLED_REQUEST = "requests after the first sign of a bill"
    FALSE_DONE = "false DONE accepted"
    TRUE_DONE_DROPPED = "true DONE dropped"
    BACKGROUND_WORK_ENDED = "background work ended while the model waited"
    UNFINISHED_WORK_UNTOLD = "ended work that the next session was not told of"
    HELD_UP = "sessions kept running with nothing to wait for"
    LATE_REQUEST = "requests to end that missed a tool result"
    GRACE_EXCEEDED = "sessions with more replies than the grace"
    CUT_EARLY = "sessions cut before their grace was used"
    LATE_SUBAGENT = "subagents started after the request"
    CUT_UNASKED = "sessions cut at the deadline that could have been asked first"
    PAST_DEADLINE = "requests after the deadline"
    GAVE_UP_EARLY = "agents given up within ten minutes of a failure to start"
    FUTILE_TRY = "tries of an agent that had failed for good"


class Exemption(Enum):
    """A bad outcome that no promise covers. It is counted so that no excuse can hide anything."""

    LIMIT_NOT_STORED = "starts against a limit that the loop was killed while storing"
    DONE_LOST_TO_A_KILL = "true DONE not acted on before a kill"
    DONE_UNCHECKED = "true DONE left unchecked at the deadline"
    UNREACHABLE_AT_DEADLINE = "sessions cut at the deadline with no route, or no tool result in time"
    NEVER_WORKED = "agents given up at once, which had not worked since the loop was started"


class Total(Enum):
    """What the other counts are out of."""

    SESSIONS = "sessions"
    HANDOFFS = "handoffs"
    DECISIONS = "decisions"
    TRUE_DONE = "true DONE said"


Counted = Hazard | Breach | Exemption | Total
Counts = Counter[Counted]
