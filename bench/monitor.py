"""Time and memory of `tower usage` and `tower projects`: `python -m bench.monitor [SCALE...]`.

Scale 1 is 60 projects and 5,000 rollouts, one of them 2 GB. To spare the disk, that file is a hole with 32 MB
of records after it. Small scripts stand in for the three clients, so the first run includes their lookups.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import timing
from bench.timing import Cost
from tower.core import times
from tower.core.quota import Account, Figure
from tower.project import folder, journal
from tower.project.runs import Run, RunStore
from tower.store import paths, state

PROJECTS, ROLLOUTS, LARGEST = 60, 5000, 2 * 2**30
RUNS = 9
NOW = int(time.time())

BUCKET = {"window": "5h", "remaining_fraction": 0.75}
AGY = {
    "status": "SUCCESS",
    "command": {"name": "usage", "data": {"groups": [{"name": "Gemini", "buckets": [BUCKET]}]}},
}
CLIENTS = {
    "claude": """echo '{"loggedIn": true, "authMethod": "claude.ai", "planTier": "max_5x"}'""",
    "codex": """echo '{"id": 1, "result": {"rateLimits": {"planType": "plus"}}}'""",
    "agy": f"""[ "$1" = --version ] && echo 1.4.2 || echo '{json.dumps(AGY)}'""",
}


def turn(at: float, percent: float) -> bytes:
    """A tool's output, and the usage record after it."""
    limits = {
        "primary": {"used_percent": percent, "window_minutes": 300, "resets_at": NOW + times.HOUR},
        "secondary": {"used_percent": 17, "window_minutes": 10080, "resets_at": NOW + times.DAY},
    }
    entries = (
        {"type": "response_item", "payload": {"type": "function_call_output", "output": "ok\n" * 1000}},
        {"type": "event_msg", "payload": {"type": "token_count", "rate_limits": limits}},
    )
    return "".join(json.dumps({"timestamp": times.iso(at), **entry}) + "\n" for entry in entries).encode()


def write_rollouts(home: Path, scale: int) -> Path:
    """A session every hour, the latest hundred of them long. Gives the largest."""
    for age in range(1, ROLLOUTS * scale):
        at = NOW - age * times.HOUR
        path = home / time.strftime(".codex/sessions/%Y/%m/%d/rollout-%H.jsonl", time.gmtime(at))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(turn(at - 100 + n, n) for n in range(100 if age <= 100 else 1)))
        os.utime(path, (at, at))
    largest = path.with_name("rollout-resumed.jsonl")
    with largest.open("wb") as file:
        file.write(turn(NOW - times.DAY, 0))
        file.seek(LARGEST * scale)
        file.writelines(turn(NOW - 60, 61) for _ in range(7500))
    return largest


def write_clients(home: Path) -> None:
    (home / "bin").mkdir()
    for name, script in CLIENTS.items():
        (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / "bin" / name).chmod(0o755)
    with state.editing(NOW) as stored:
        stored.accept(Account("claude", "default"), {"five_hour": Figure(87, NOW + times.HOUR)}, NOW)


def write_projects(home: Path, scale: int) -> None:
    """Each with a handoff of 40 items and a journal of 5,000 lines."""
    checklist = "".join(f"- [{box}] Port the next part\n  A note on how it went.\n" for box in "xx~ " * 10)
    model = home / "journal.jsonl"
    for _ in range(5000):
        journal.add(str(model), journal.JournalEntry(NOW, journal.TOOL, {"what": "Bash: make test"}))
    for number in range(PROJECTS * scale):
        project = home / "code" / f"project-{number}"
        folder.prepare(str(project))
        (project / folder.HANDOFF).write_text(checklist)
        place = RunStore.of(str(project))
        paths.private(place.path)
        place.save(Run(str(project), "Port the parser", state=("done", "blocked", "working")[number % 3]))
        os.link(model, place.journal)


def run(command: str, *expected: str) -> Cost:
    return timing.run([timing.TOWER, *command.split()], *expected)


def typical(measure: Callable[[], Cost]) -> Cost:
    return timing.typical(measure() for _ in range(RUNS))


def measure_at(scale: int, home: Path) -> dict[str, Cost]:
    os.environ.clear()
    os.environ.update(
        HOME=str(home), TOWER_STATE_DIR=str(home / "state"), PATH=str(home / "bin"), LANG="C.UTF-8"
    )
    write_clients(home)
    largest = write_rollouts(home, scale)
    write_projects(home, scale)

    def usage() -> Cost:
        return run("usage", "87%", "61%", "25%", "Max 5x", "Plus")

    def usage_while_codex_works() -> Cost:
        with largest.open("ab") as file:
            file.write(turn(int(time.time()), 61))
        return usage()

    return {
        "`tower usage`, first run": usage(),
        "`tower usage`": typical(usage),
        "`tower usage`, the largest rollout growing": typical(usage_while_codex_works),
        "`tower usage --json`": typical(lambda: run("usage --json", "61.0")),
        "`tower projects`": typical(lambda: run("projects", f"{PROJECTS * scale} projects", "blocked")),
        "`tower projects --json`": typical(lambda: run("projects --json", '"closed": 20')),
    }


def main() -> None:
    print("| Size | Command | Time | CPU time | Peak memory |\n|---|---|--:|--:|--:|")
    for scale in map(int, sys.argv[1:] or ["1", "10"]):
        size = f"{PROJECTS * scale} projects, {ROLLOUTS * scale:,} rollouts"
        with tempfile.TemporaryDirectory(prefix="tower-bench-") as home:
            for case, cost in measure_at(scale, Path(home)).items():
                print(f"| {size} | {case} | {cost.cells()} |", flush=True)


if __name__ == "__main__":
    main()
