"""The cost of a whole process."""

from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# A process starts with its parent's peak memory, so each is started from one that is smaller than any.
_METER = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss, status, file=sys.stderr)
"""
TOWER = Path(sys.executable).parent / "tower"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def cells(self) -> str:
        return f"{self.seconds:.2f} s | {self.cpu_seconds:.2f} s | {self.megabytes:.0f} MB"


def run(
    argv: Sequence[object],
    *expected: str,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    given: str = "",
) -> Cost:
    """Ends the benchmark unless the command succeeds and prints all of `expected`."""
    metered = [sys.executable, "-I", "-S", "-c", _METER, *map(str, argv)]
    done = subprocess.run(metered, input=given, env=env, cwd=cwd, capture_output=True, text=True)
    seconds, cpu_seconds, peak, status = map(float, done.stderr.split()[-4:])
    if status or not all(it in done.stdout for it in expected):
        sys.exit(f"{argv} should have printed {expected}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return Cost(seconds, cpu_seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def typical(costs: Iterable[Cost]) -> Cost:
    """The median times, and the highest memory."""
    seconds, cpu_seconds, megabytes = zip(*costs, strict=True)
    return Cost(statistics.median(seconds), statistics.median(cpu_seconds), max(megabytes))
