"""What a check has to say."""

from __future__ import annotations

import shlex
from enum import Enum
from typing import NamedTuple

from tower.install.report import short


class Verdict(Enum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


class Finding(NamedTuple):
    verdict: Verdict
    subject: str
    text: str
    fix: str = ""


def ok(subject: str, text: str) -> Finding:
    return Finding(Verdict.OK, subject, text)


def note(subject: str, text: str) -> Finding:
    return Finding(Verdict.NOTE, subject, text)


def failure(subject: str, text: str, fix: str) -> Finding:
    return Finding(Verdict.FAIL, subject, text, fix)


def edit(path: str, how: str = "") -> str:
    """A fix that only a person can make, as a command that starts it."""
    near = short(path)
    word = near if shlex.quote(near[1:]) == near[1:] else shlex.quote(path)
    return f"${{EDITOR:-vi}} {word}" + (f"  # {how}" if how else "")
