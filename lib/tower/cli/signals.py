"""Cleaning up when a signal ends a command."""

from __future__ import annotations

import signal
import sys
from types import FrameType
from typing import NoReturn

_SIGNAL_STATUS_BASE = 128  # A shell reports death by signal N as status 128 + N.


def unwind_when_ended() -> None:
    """Make SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that clients and scratch folders go too.

    A signal that is being ignored, as under `nohup`, stays ignored.
    """
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, _exit_on_signal)


def _exit_on_signal(signal_number: int, _frame: FrameType | None) -> NoReturn:
    sys.exit(_SIGNAL_STATUS_BASE + signal_number)
