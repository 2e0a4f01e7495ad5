"""Seeded simulated nights: `python -m bench.nights [COUNT]`. It exits with status 1 on a broken promise."""

from __future__ import annotations

import argparse
import statistics
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext

from bench.simulation import night
from bench.simulation.counts import Breach, Counted, Counts, Exemption, Hazard, Total
from bench.simulation.faults import FAULTS
from bench.simulation.night import Night
from bench.simulation.world import RESET_MARGIN


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=1000, help="how many nights to play")
    parser.add_argument("--first", type=int, default=0, help="the number of the first night")
    parser.add_argument("--fault", choices=FAULTS, help="a fault to plant in the loop")
    arguments = parser.parse_args()

    numbers = range(arguments.first, arguments.first + arguments.count)
    with FAULTS[arguments.fault].planted() if arguments.fault else nullcontext():
        nights = [_play_and_name_breaches(number) for number in numbers]

    counts = sum((played.counts for played in nights), Counts())
    print(f"Nights: {len(nights):,}")
    _print_counts("In all", Total, counts)
    _print_counts("Hazards", Hazard, counts)
    _print_counts("Outside the promises", Exemption, counts)
    _print_counts("Broken promises", Breach, counts)
    print()
    _print_statuses(nights)
    _print_delays(nights)
    return int(any(counts[breach] for breach in Breach))


def _play_and_name_breaches(number: int) -> Night:
    played = night.play(number)
    for breach in Breach:
        if played.counts[breach]:
            print(f"Night {number}: {breach.value}")
    return played


def _print_counts(heading: str, names: Iterable[Counted], counts: Counts) -> None:
    print(f"\n{heading}")
    for name in names:
        print(f"{counts[name]:9,}  {name.value}")


def _print_statuses(nights: list[Night]) -> None:
    statuses = Counter(played.status for played in nights)
    for status, count in sorted(statuses.items()):
        print(f"Nights that ended with status {status}: {count:,}")


def _print_delays(nights: list[Night]) -> None:
    delays = [delay for played in nights for delay in played.delays_after_a_reset]
    if len(delays) < 2:
        return
    median = statistics.median(delays)
    slowest = statistics.quantiles(delays, n=100, method="inclusive")[-1]
    print(
        f"From a reset to the next session, in {len(delays):,} waits: median {median:.1f} s, "
        f"99th percentile {slowest:.1f} s. The margin is {RESET_MARGIN} s."
    )


if __name__ == "__main__":
    sys.exit(main())
