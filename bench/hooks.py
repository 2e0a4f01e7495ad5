"""Time the hooks and the statusline, wired as the installer wires them: `python -m bench.hooks [FOLDER]`.

If FOLDER is given, the programs `ccusage` and `ccstatusline` in it are timed too. Every time is also given as
a multiple of the floor, which is the time that Python takes to start and import `json`.
"""

from __future__ import annotations

import itertools
import json
import os
import shlex
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from bench import timing
from bench.timing import Cost
from tower.core import times
from tower.core.json_fields import Json

RUNS = 41
PEER_RUNS = 7
OTHER_SESSIONS = 200
TRANSCRIPT_MEGABYTES = (0, 5, 50, 500)
PEER_TRANSCRIPT_MEGABYTES = (5, 50)
BUILD_LOG_MEGABYTES = 500
SAMPLES = Path(__file__).parents[1] / "tests" / "samples"
FLOOR = 'python -I -S -c "import json"'
PEER_ARGUMENTS = {"ccusage": "statusline --offline --no-cache", "ccstatusline": ""}


class InstalledTower:
    """Tower in a scratch home, with many sessions. The one that is timed has used 87% of its quota.

    Each timed command names some text that its output must hold, so that a failure cannot pass for speed.
    """

    def __init__(self, home: Path) -> None:
        self.home = home
        self._counter = itertools.count(1)
        self.transcript = home / ".claude" / "projects" / "p" / "s.jsonl"
        self.transcript.parent.mkdir(parents=True)
        self.transcript.touch()
        self.env = {"HOME": str(home), "TOWER_STATE_DIR": str(home / "state"), "PATH": os.environ["PATH"]}
        timing.run([timing.TOWER, "install"], env=self.env, cwd=home)
        self.settings = json.loads((home / ".claude" / "settings.json").read_text())
        (home / "CONVENTIONS.md").write_text("A rule.\n" * 3000)
        for number in range(OTHER_SESSIONS):
            self.time_statusline(session_id=f"other-{number}")

    def grow_transcript(self, megabytes: int) -> None:
        """Append copies of a real session until the transcript has this size."""
        session = (SAMPLES / "transcripts" / "auto-compaction.jsonl").read_text()
        with self.transcript.open("a") as file:
            while file.tell() < megabytes * 2**20:
                file.write(session.replace('"msg_', f'"msg_{next(self._counter)}'))

    def time_per_message_commands(self) -> dict[str, Cost]:
        """Return the typical cost of each. They take turns, so that a change of load affects all alike."""
        timers: dict[str, Callable[[], Cost]] = {
            FLOOR: self._time_floor,
            "Statusline": self.time_statusline,
            "UserPromptSubmit": self._time_prompt,
            "PostToolUse": self._time_short_result,
            "PostToolBatch": self._time_tool_batch,
        }
        costs: dict[str, list[Cost]] = {name: [] for name in timers}
        for _ in range(RUNS):
            for name, timer in timers.items():
                costs[name].append(timer())
        return {name: timing.typical(runs) for name, runs in costs.items()}

    def time_occasional_hooks(self) -> dict[str, Cost]:
        after_compaction = {"source": "compact"}
        long_result = _make_bash_call({"stdout": "", "persistedOutputPath": str(self._write_build_log())})
        return {
            "PreCompact": self._time_hook("PreCompact", {}, "next step"),
            "SessionStart, a part of the rules": self._time_hook("SessionStart", after_compaction, "A rule."),
            "SessionStart, the user's words": self._time_hook(
                "SessionStart", after_compaction, "What the user typed", entry=-1
            ),
            "PostCompact": self._time_hook("PostCompact", {}),
            "SubagentStart": self._time_hook("SubagentStart", {"agent_id": "a"}),
            "PostToolUse, evicting 500 MB": self._time_hook("PostToolUse", long_result, "bad token"),
        }

    def time_peers(self, folder: Path) -> dict[str, Cost]:
        costs = {}
        for name, arguments in PEER_ARGUMENTS.items():
            command = f"{shlex.quote(str(folder / name))} {arguments}"
            runs = [self._time_shell(command, self._make_status("s"), "Opus") for _ in range(PEER_RUNS)]
            costs[name] = timing.typical(runs)
        return costs

    def time_statusline(self, session_id: str = "s") -> Cost:
        return self._time_shell(self.settings["statusLine"]["command"], self._make_status(session_id), "87%")

    def _time_floor(self) -> Cost:
        return timing.run([sys.executable, "-I", "-S", "-c", "import json"], env=self.env)

    def _time_prompt(self) -> Cost:
        return self._time_hook("UserPromptSubmit", {"prompt_id": str(uuid.uuid4())}, "87%")

    def _time_short_result(self) -> Cost:
        return self._time_hook("PostToolUse", _make_bash_call({"stdout": "ok\n" * 500}))

    def _time_tool_batch(self) -> Cost:
        call = _make_bash_call("ok\n" * 500)
        message = {
            "model": "claude-opus-5-5",
            "usage": {"input_tokens": 200_000, "output_tokens": 5},
            "content": [{"id": call["tool_use_id"]}],
        }
        reply = {"type": "assistant", "timestamp": times.iso(time.time()), "message": message}
        with self.transcript.open("a") as file:
            file.write(json.dumps(reply) + "\n")
        return self._time_hook("PostToolBatch", {"tool_calls": [call]})

    def _time_hook(self, event: str, payload: Json, *expected: str, entry: int = 0) -> Cost:
        """Time one of the commands that are wired for an event. SessionStart's last one gives the recap."""
        (group,) = self.settings["hooks"][event]
        return self._time_shell(group["hooks"][entry]["command"], self._common_fields() | payload, *expected)

    def _time_shell(self, command: str, payload: Json, *expected: str) -> Cost:
        argv = ["/bin/sh", "-c", command]
        return timing.run(argv, *expected, env=self.env, cwd=self.home, given=json.dumps(payload))

    def _common_fields(self) -> Json:
        return {"session_id": "s", "transcript_path": str(self.transcript), "cwd": str(self.home)}

    def _make_status(self, session_id: str) -> Json:
        """Return a statusline's input that follows a new reply, so that the state has to be written."""
        payload: Json = json.loads((SAMPLES / "statusline" / "after-reply.json").read_text())
        payload |= self._common_fields()
        payload["session_id"] = session_id
        payload["cost"]["total_api_duration_ms"] = next(self._counter)
        resets_at = int(time.time()) + times.HOUR
        payload["rate_limits"]["five_hour"] = {"used_percentage": 87, "resets_at": resets_at}
        payload["rate_limits"]["seven_day"] = {"used_percentage": 41, "resets_at": resets_at}
        return payload

    def _write_build_log(self) -> Path:
        """Write a very long log that has one error, a megabyte before its end."""
        megabyte = "[ 42%] Building C object src/CMakeFiles/app.dir/parser.c.o\n" * 17_800
        path = self.home / "build.txt"
        with path.open("w") as file:
            for _ in range(BUILD_LOG_MEGABYTES - 1):
                file.write(megabyte)
            file.write("parser.c:9: error: bad token\n")
            file.write(megabyte)
        return path


def _make_bash_call(result: object) -> Json:
    call_id = f"toolu_{uuid.uuid4().hex}"
    return {
        "tool_name": "Bash",
        "tool_use_id": call_id,
        "tool_input": {"command": call_id},  # No two are alike, so none counts as a repeat.
        "tool_response": result,
    }


def _print_rows(transcript_megabytes: int, costs: dict[str, Cost]) -> None:
    for name, cost in costs.items():
        cells = [
            f"{transcript_megabytes} MB",
            name,
            f"{1000 * cost.seconds:,.0f} ms",
            f"{cost.seconds / costs[FLOOR].seconds:.2f}",
            f"{cost.megabytes:.1f} MB",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main(peers_folder: Path | None) -> None:
    print("| Transcript | Command | Time | Against the floor | Peak memory |")
    print("|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(prefix="tower-bench-") as home:
        tower = InstalledTower(Path(home).resolve())
        for megabytes in TRANSCRIPT_MEGABYTES:
            tower.grow_transcript(megabytes)
            costs = tower.time_per_message_commands()
            if peers_folder and megabytes in PEER_TRANSCRIPT_MEGABYTES:
                costs |= tower.time_peers(peers_folder)
            if megabytes == max(TRANSCRIPT_MEGABYTES):
                costs |= tower.time_occasional_hooks()
            _print_rows(megabytes, costs)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else None)
