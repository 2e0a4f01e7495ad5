"""What Tower adds to a tool call of the real client: `python -m bench.gap CLAUDE`.

CLAUDE is a Claude Code that was installed for testing, such as the one that `tests/run` puts under `.tools/`.
The gap is the time from one request to the next, when the stand-in API answers at once with one tool call.
The floor is the time that Python takes to start and import `json`.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from bench import timing
from tower.core import times
from tower.standin import claude_home
from tower.standin.anthropic_api import MessagesApi
from tower.standin.script import Reply, Tool, bash

ROUNDS = 7
CALLS = 30  # In each session.
WARM_UP = 8  # The first gaps of a session are left out.
FLOOR = [sys.executable, "-I", "-S", "-c", "import json"]
FLOOR_RUNS = 9  # In each round.


def make_read_call(project: Path, number: int) -> Tool:
    file = project / f"{number}.txt"
    file.write_text("A line.\n" * 50)
    return Tool("Read", {"file_path": str(file)})


def make_bash_call(project: Path, number: int) -> Tool:
    return bash(f"echo {number}")


def measure_gaps(
    claude: Path, make_call: Callable[[Path, int], Tool], context: int, *, with_tower: bool
) -> list[float]:
    """Run one headless session whose context stays at one size, and return its gaps in seconds."""
    with tempfile.TemporaryDirectory(prefix="tower-bench-", dir="/tmp") as folder:
        home = Path(folder).resolve()
        project = home / "project"
        project.mkdir()
        five_hour = (10, time.time() + times.HOUR)
        script = [
            Reply(tools=[make_call(project, number)], context=context, five_hour=five_hour)
            for number in range(CALLS)
        ]
        with MessagesApi(script) as api:
            env = {"PATH": os.environ["PATH"], "TOWER_STATE_DIR": str(home / "state")}
            env |= claude_home.prepare(home, project) | api.environment()
            if with_tower:
                timing.run([timing.TOWER, "install"], env=env, cwd=project)
            argv = [str(claude), "-p", "--allowedTools", "Bash,Read"]
            subprocess.run(argv, input=b"work", env=env, cwd=project, capture_output=True, check=True)
        hooks_ran = (home / "state" / "PostToolBatch.ran").exists()
        hooks_failed = (home / "state" / "faults.log").exists()
    requests = api.of("main")
    if len(requests) != CALLS + 1 or hooks_ran != with_tower or hooks_failed:
        sys.exit(f"the session made {len(requests)} requests; {hooks_ran=}, {hooks_failed=}")
    return [later.at - earlier.at for earlier, later in pairwise(requests[WARM_UP:])]


def print_row(claude: Path, name: str, make_call: Callable[[Path, int], Tool], context: int) -> None:
    """Measure one case. The three measurements take turns, so that a change of load affects all alike."""
    gaps_without_tower: list[float] = []
    gaps_with_tower: list[float] = []
    floors: list[float] = []
    for _ in range(ROUNDS):
        gaps_without_tower += measure_gaps(claude, make_call, context, with_tower=False)
        gaps_with_tower += measure_gaps(claude, make_call, context, with_tower=True)
        floors += [timing.run(FLOOR, env={}).seconds for _ in range(FLOOR_RUNS)]

    without_tower = statistics.median(gaps_without_tower)
    with_tower = statistics.median(gaps_with_tower)
    floor = statistics.median(floors)
    added = with_tower - without_tower
    cells = " | ".join(f"{1000 * seconds:.0f} ms" for seconds in (without_tower, with_tower, added, floor))
    print(f"| {name} | {cells} | {added / floor:.1f} |", flush=True)


def main(claude: Path) -> None:
    print("| Tool | Without Tower | With Tower | Added | Floor | Added, in floors |")
    print("|---|--:|--:|--:|--:|--:|")
    print_row(claude, "Read", make_read_call, context=100_000)
    print_row(claude, "Bash", make_bash_call, context=100_000)
    print_row(claude, "Read, near a level", make_read_call, context=310_000)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
