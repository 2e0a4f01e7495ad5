"""Measuring the time and memory of a whole process."""

from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

TOWER = Path(sys.executable).parent / "tower"

# A process starts with its parent's peak memory. So this script, which needs very little, starts each one.
_METER = """
import os, sys, time
began = time.perf_counter()
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(pid, 0)
seconds = time.perf_counter() - began
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, status, file=sys.stderr)
"""
_METER_FIELDS = 4
_MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # macOS counts bytes, and Linux KB.
_OUTPUT_SHOWN = 3000  # Characters of each stream, after a failure.


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # At the peak.

    def cells(self) -> str:
        """Return the three figures as cells of a Markdown table."""
        return f"{self.seconds:.2f} s | {self.cpu_seconds:.2f} s | {self.megabytes:.0f} MB"


def run(
    argv: Sequence[object],
    *expected: str,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    given: str = "",
) -> Cost:
    """Run a command with `given` on its stdin, and return its cost.

    The benchmark ends unless the command succeeds and prints every text in `expected`.
    """
    metered = [sys.executable, "-I", "-S", "-c", _METER, *map(str, argv)]
    process = subprocess.run(metered, input=given, env=env, cwd=cwd, capture_output=True, text=True)
    seconds, cpu_seconds, maxrss, status = map(float, process.stderr.split()[-_METER_FIELDS:])
    if status != 0 or not all(text in process.stdout for text in expected):
        output = process.stdout[-_OUTPUT_SHOWN:] + process.stderr[-_OUTPUT_SHOWN:]
        sys.exit(f"{argv} should have printed {expected}:\n{output}")
    return Cost(seconds, cpu_seconds, maxrss / _MAXRSS_PER_MEGABYTE)


def typical(costs: Iterable[Cost]) -> Cost:
    """Return the median times and the highest memory."""
    runs = list(costs)
    return Cost(
        seconds=statistics.median(cost.seconds for cost in runs),
        cpu_seconds=statistics.median(cost.cpu_seconds for cost in runs),
        megabytes=max(cost.megabytes for cost in runs),
    )
