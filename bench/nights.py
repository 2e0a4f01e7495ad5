"""Seeded simulated nights: `python -m bench.nights [COUNT]`. Exits 1 on a broken promise."""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench import simulation

PROMISES = (
    "handoffs lost",
    "starts against a known wall",
    "false DONE",
    "requests after the first sign of a bill",
)
TEAMS = {"alone": ["first"], "relay": ["first", "second"]}


def play(number: int) -> tuple[Counter[str], list[float]]:
    """Each seed is played twice, alone and as a relay."""
    team = list(TEAMS)[number % 2]
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as scratch:
        world = simulation.night(number // 2, TEAMS[team], Path(scratch))
    worked = world.counts.pop("seconds worked", 0)
    if world.endless:
        world.counts.update({f"seconds {team}": worked, f"nights {team}": 1})
    if broken := [promise for promise in PROMISES if world.counts[promise]]:
        print(f"night {number}: {', '.join(broken)}")
    return world.counts, world.idle


def main(nights: int) -> int:
    counts, idle = Counter[str](), []
    with ProcessPoolExecutor() as pool:
        for counted, waits in pool.map(play, range(nights), chunksize=20):
            counts.update(counted)
            idle += waits
    print(f"{nights:,} nights")
    for team in TEAMS:
        hours = counts.pop(f"seconds {team}") / counts.pop(f"nights {team}") / 3600
        print(f"hours worked of 12 on a task that outlasts the night, {team}: {hours:.1f}")
    print(f"idle after a reset, of {len(idle):,}: median {statistics.median(idle):.1f} s, ", end="")
    print(
        f"99th percentile {statistics.quantiles(idle, n=100)[-1]:.1f} s (the margin is {simulation.MARGIN} s)"
    )
    for name in (*sorted(set(counts) - set(PROMISES)), *PROMISES):
        print(f"{name}: {counts[name]:,}")
    return int(any(counts[promise] for promise in PROMISES))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
