"""Ending in good order."""

from __future__ import annotations

import signal
import sys


def unwind_when_ended() -> None:
    """Let TERM and HUP unwind the stack as Ctrl-C does, so that clients and scratch folders go too."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
